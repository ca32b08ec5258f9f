import type { Clock } from "../../resources/clock.ts";
import type { Access } from "./access.ts";
import { openEntry, sealEntry, type Body, type Content, type OpenEntry } from "./format/entry.ts";
import { asCorruption, Corruption } from "./format/envelope.ts";
import { snapshotId } from "./format/names.ts";
import { findEntry, newestSound, snapshotNotFound } from "./history.ts";
import { pin } from "./log/pins.ts";
import { SessionLog, type Head } from "./log/session-log.ts";
import type { Branch } from "./repository.ts";

interface Copy {
  content: Content;
  body: Body;
}

function copyFor({ source, into, requestId, diskOnly }: Branch, { header, body }: OpenEntry): Copy {
  const { needs, defaults, generation, files } = body;
  const cause = into.uid === source.session.uid ? "Rewind" : "Fork";
  const copied = { parent: source.info.id, cause, needs, defaults, generation, files, requestId } as const;
  if (!diskOnly || !files.memory) return { content: header.content, body: copied };
  const content = { id: `${header.content.id}-disk`, parent: header.content.id, base: header.content.base };
  return { content, body: { ...copied, files: { disk: files.disk } } };
}

function sealCopy(access: Access, log: SessionLog, head: Head, createdMs: number, { content, body }: Copy) {
  const header = { run: head.run, follows: head.digest, createdMs, packBytes: 0, content };
  return sealEntry(access.key, log.slot(head.seq + 1), header, body);
}

export async function branch(access: Access, clock: Clock, request: Branch): Promise<OpenEntry> {
  const { blobs, key } = access;
  const log = new SessionLog(blobs, request.into);
  for (;;) {
    const [head, previous] = await headAndNewest(log, request.run);
    const newest = previous && (await openEntry(key, previous).catch(asCorruption));
    if (newest && !(newest instanceof Corruption)) {
      if (newest.body.requestId === request.requestId) return newest;
      if (newest.body.takenInRun === request.run) throw log.fenced(`run ${request.run} has already begun`);
    }
    const found = await findEntry(new SessionLog(blobs, request.source.session), { snapshot: request.source.info.id });
    const source = await openEntry(key, found);

    const claims = head.run < request.run;
    const unpin = await pin(blobs, source, log.slot(head.seq + (claims ? 2 : 1)));
    if (!unpin) throw snapshotNotFound(request.source.info.id);
    const claimed = claims ? await log.appendClaim(head, request.run) : head;
    const createdMs = Math.max(clock.now(), previous?.header.createdMs ?? 0);
    const copy = claimed && (await sealCopy(access, log, claimed, createdMs, copyFor(request, source)));
    const landed = copy && (await log.append(copy.seq, copy.bytes));
    await unpin();
    if (landed) return copy;
  }
}

/** In this order: whatever lands after the head was read takes the next slot, and makes the caller look again. */
async function headAndNewest(log: SessionLog, run: number) {
  const head = await log.headFor(run);
  return [head, head.seq === 0 ? undefined : await newestSound(log, head.seq + 1)] as const;
}

/** It needs no pin: its source stays the newest, and so is kept, unless the slot is lost. */
export async function labelNewest(access: Access, clock: Clock, log: SessionLog, label: string): Promise<OpenEntry> {
  for (;;) {
    const head = await log.head();
    const source = await openEntry(access.key, await findEntry(log, {}));
    // Only a writer whose commit is the last entry can be unaware of it, and still need what came before.
    const parentFiles = source.seq === head.seq ? source.body.parentFiles : undefined;
    const body: Body = { ...source.body, parent: snapshotId(source), cause: "Manual", label, parentFiles };
    const createdMs = Math.max(clock.now(), source.header.createdMs);
    const copy = await sealCopy(access, log, head, createdMs, { content: source.header.content, body });
    if (await log.append(copy.seq, copy.bytes)) return copy;
  }
}
