import { SpaceError } from "../../resources/errors.ts";
import type { Access } from "./access.ts";
import { isSnapshot, openEntry, sealEntry, type OpenEntry } from "./format/entry.ts";
import { asCorruption, Corruption } from "./format/envelope.ts";
import { baseSession, type Slot } from "./format/names.ts";
import { pin, type Unpin } from "./log/pins.ts";
import { SessionLog, type Head } from "./log/session-log.ts";
import { PackReader } from "./pages/pack-reader.ts";
import { Upload } from "./pages/upload.ts";
import { writeFiles } from "./pages/write-files.ts";
import type { NewSnapshot } from "./repository.ts";

type Base = NonNullable<NewSnapshot["base"]>;

/** A try is lost only to a rival that stores the same base, or to a collection that finds it unused. */
const tries = 4;

/** The template's snapshot, stored if it was not, and held until `target` is filled. */
export async function pinBase(
  access: Access,
  first: NewSnapshot & { base: Base },
  target: Slot,
  signal: AbortSignal,
): Promise<{ entry: OpenEntry; unpin: Unpin }> {
  const log = new SessionLog(access.blobs, baseSession(access.tenant, first.base.id));
  for (let tried = 0; tried < tries; tried++) {
    const head = await log.head();
    const stored = await storedBase(access, log, head).catch(asCorruption);
    const entry =
      stored && !(stored instanceof Corruption) ? stored : await storeBase(access, log, head, first, signal);
    const unpin = entry && (await pin(access.blobs, entry, target));
    if (unpin) return { entry, unpin };
  }
  throw new SpaceError("unavailable", "The template's snapshot was collected while it was being stored. Try again.");
}

/** A base is on offer only while it is the last entry of its log. */
async function storedBase({ key }: Access, log: SessionLog, head: Head): Promise<OpenEntry | undefined> {
  const entry = head.seq === 0 ? undefined : await log.entry(head.seq);
  return entry && isSnapshot(entry) ? openEntry(key, entry) : undefined;
}

async function storeBase(
  access: Access,
  log: SessionLog,
  head: Head,
  { base, needs, takenMs }: NewSnapshot & { base: Base },
  signal: AbortSignal,
): Promise<OpenEntry | undefined> {
  const slot = log.slot(head.seq + 1);
  const upload = new Upload(access, slot);
  const files = await writeFiles(
    { reader: new PackReader(access, signal), upload, folds: false, signal },
    {},
    base.read(),
  );
  const content = { id: upload.id, base: log.session.uid };
  const entry = await sealEntry(
    access.key,
    slot,
    { run: 0, follows: head.digest, createdMs: takenMs, packBytes: upload.storedBytes, content },
    { parent: null, cause: "Manual", needs, defaults: { user: "", env: {} }, files, generation: 0 },
  );
  return (await log.append(slot.seq, entry.bytes)) ? entry : undefined;
}
