import { hasCode, SpaceError } from "../../resources/errors.ts";
import type { SnapshotCause } from "../../resources/snapshot.ts";
import type { Access } from "./access.ts";
import { pinBase } from "./base.ts";
import { digestOf, openEntry, sealEntry, toSnapshot, type OpenEntry } from "./format/entry.ts";
import { snapshotId } from "./format/names.ts";
import type { Head, SessionLog } from "./log/session-log.ts";
import { foldsAt } from "./pages/fold.ts";
import { NodeCache } from "./pages/node-cache.ts";
import { PackReader } from "./pages/pack-reader.ts";
import { Upload } from "./pages/upload.ts";
import { writeFiles } from "./pages/write-files.ts";
import type { NewSnapshot, Snapshot, SnapshotWriter } from "./repository.ts";

/** After these the session may lie untouched for months. */
const restingCauses: SnapshotCause[] = ["Pause", "Idle", "Seal"];

export async function openWriter(log: SessionLog, run: number, unlock: () => Promise<Access>): Promise<SnapshotWriter> {
  const head = await log.headFor(run);
  if (head.run !== run) throw log.fenced(`run ${run} has not claimed it`);
  const newest = await log.newest(head.seq + 1);
  return new Writer(log, unlock, head, newest && (await openEntry((await unlock()).key, newest)));
}

class Writer implements SnapshotWriter {
  parent: Snapshot | undefined;
  private readonly nodes = new NodeCache();
  /** The uploads since `parent` whose entries may have landed. */
  private readonly unconfirmed = new Set<string>();
  private newestMs: number;

  constructor(
    private readonly log: SessionLog,
    private readonly unlock: () => Promise<Access>,
    private head: Head,
    private parentEntry: OpenEntry | undefined,
  ) {
    this.parent = parentEntry && toSnapshot(parentEntry);
    this.newestMs = parentEntry?.header.createdMs ?? 0;
  }

  async commit(snapshot: NewSnapshot, signal: AbortSignal): Promise<Snapshot> {
    signal.throwIfAborted();
    await this.catchUp();
    const access = await this.unlock();
    const { base } = snapshot;
    const slot = this.log.slot(this.head.seq + 1);
    const pinned = !this.parentEntry && base ? await pinBase(access, { ...snapshot, base }, slot, signal) : undefined;
    const entry = await this.store(access, snapshot, this.parentEntry ?? pinned?.entry, signal).catch(
      async (error: unknown) => {
        await pinned?.unpin();
        // Once a writer is fenced, what it builds on may be collected under it.
        const cause = await this.catchUp().catch((cause: unknown) => cause);
        throw hasCode(cause, "fenced") ? cause : error;
      },
    );

    this.unconfirmed.add(entry.header.content.id);
    const landed = await this.log.append(entry.seq, entry.bytes);
    await pinned?.unpin();
    if (!landed) {
      await this.catchUp();
      // Its packs are named for the slot that it lost, so they may be collected at any moment.
      throw new SpaceError("unavailable", "Another entry took this snapshot's place in the session's log. Try again.");
    }
    return this.adopt(entry);
  }

  private async store(access: Access, snapshot: NewSnapshot, from: OpenEntry | undefined, signal: AbortSignal) {
    const { cause, label, needs, defaults, changes, takenMs } = snapshot;
    const { run, digest: follows, seq } = this.head;
    const slot = this.log.slot(seq + 1);
    const generation = (from?.body.generation ?? 0) + 1;
    const upload = new Upload(access, slot);
    const reader = new PackReader(access, signal, this.nodes);
    const folds = foldsAt(generation);
    const files = await writeFiles({ reader, upload, folds, signal }, from?.body.files ?? {}, changes);

    const content = { id: upload.id, parent: from?.header.content.id, base: from?.header.content.base };
    const createdMs = Math.max(Math.floor(takenMs), this.newestMs);
    const parent = this.parentEntry ? snapshotId(this.parentEntry) : null;
    const parentFiles = this.parentEntry?.body.files;
    return sealEntry(
      access.key,
      slot,
      { run, follows, createdMs, packBytes: upload.storedBytes, content },
      { parent, cause, label, needs, defaults, files, parentFiles, generation, takenInRun: run },
    );
  }

  /** Steps over entries that leave `parent` whole: copies of it, and its own tries that it never heard back from. */
  private async catchUp(): Promise<void> {
    const [last] = await Promise.all([this.log.lastSeq(), this.log.requireLive()]);
    if (last === this.head.seq) return;
    const head = await this.log.headFor(this.head.run);
    const newest = await this.log.newest(head.seq + 1);
    const id = newest?.header.content.id;
    if (id !== this.parentEntry?.header.content.id && !(id !== undefined && this.unconfirmed.has(id))) {
      throw this.log.fenced(`another writer has stored a snapshot in run ${head.run}`);
    }
    this.head = head;
    this.newestMs = Math.max(this.newestMs, newest?.header.createdMs ?? 0);
  }

  private async adopt(entry: OpenEntry): Promise<Snapshot> {
    this.head = { seq: entry.seq, digest: digestOf(entry.bytes), run: entry.header.run };
    this.parentEntry = entry;
    this.parent = toSnapshot(entry);
    this.newestMs = entry.header.createdMs;
    this.unconfirmed.clear();
    this.nodes.countCommit();
    if (restingCauses.includes(entry.body.cause) && entry.body.parentFiles) {
      // Repeating the claim shows that the commit was heard of, which frees `parentFiles`. Only space depends on it.
      this.head = (await this.log.appendClaim(this.head, this.head.run).catch(() => undefined)) ?? this.head;
    }
    return this.parent;
  }
}
