import type { BlobStore } from "../../blobs/blobs.ts";
import { gather, mapAll } from "../ahead.ts";
import { longestClaimBytes } from "../format/entry.ts";
import { entryName, isBase, logsFolder, packsFolder } from "../format/names.ts";
import { listPins } from "../log/pins.ts";
import { SessionLog, type Head } from "../log/session-log.ts";

/** A fork that is given up on too early only starts again. */
const longestCopyMs = 60 * 60 * 1000;

/** The sessions and bases that have a log or a pack. */
export async function storedUids(blobs: BlobStore, tenant: string): Promise<string[]> {
  const folders = await Promise.all([blobs.folders(logsFolder(tenant)), blobs.folders(packsFolder(tenant))]);
  return [...new Set(folders.flat())];
}

/** Removes the logs of deleted sessions, and gives their uids. */
export async function purgeDeleted(blobs: BlobStore, tenant: string, signal: AbortSignal): Promise<Set<string>> {
  const deleted = new Set<string>();
  await mapAll(await storedUids(blobs, tenant), async (uid) => {
    const log = new SessionLog(blobs, { tenant, uid });
    if (!(await log.isDeleted())) return;
    deleted.add(uid);
    await mapAll(log.list({ batch: 1000 }), ({ name }) => {
      signal.throwIfAborted();
      return blobs.delete(name);
    });
  });
  return deleted;
}

/** A pin lapses when its target can no longer be filled, so no caller, however slow, can land a copy without one. */
export async function dropLapsedPins(blobs: BlobStore, tenant: string, nowMs: number): Promise<void> {
  await mapAll(await gather(listPins(blobs, tenant)), async ({ name, source, target, modifiedMs }) => {
    if (target) {
      const log = new SessionLog(blobs, target.session);
      // A first commit may rightly take long, and its base stays with its session anyway.
      const abandoned = nowMs - modifiedMs > longestCopyMs && !isBase(source.session.uid);
      if (await log.isDeleted()) return blobs.delete(name);
      if (abandoned) await fillUpTo(log, target.seq);
      if ((await log.lastSeq()) < target.seq) return;
    } else await blobs.delete(entryName(source));
    await blobs.delete(name);
  });
}

/** Repeats the latest claim, which fences nobody. After a snapshot it would let go of `parentFiles`, so there it stops. */
async function fillUpTo(log: SessionLog, seq: number): Promise<void> {
  let head: Head | undefined = await log.head();
  const last = head.seq > 0 ? await log.bytes(head.seq) : Buffer.alloc(0);
  if (!last || last.length > longestClaimBytes) return;
  while (head && head.seq < seq) head = await log.appendClaim(head, head.run);
}
