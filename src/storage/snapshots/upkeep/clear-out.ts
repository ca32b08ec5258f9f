import type { BlobStore } from "../../blobs/blobs.ts";
import { gather, mapAll } from "../ahead.ts";
import { entryName, logsFolder, packsFolder, parsePackId } from "../format/names.ts";
import { listPins } from "../log/pins.ts";
import { SessionLog } from "../log/session-log.ts";

/** Giving up on a base's upload too early is safe: its writer stores it again. */
const longestBaseUploadMs = 60 * 60 * 1000;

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

/** A pin lapses when its target can no longer be filled. No clock is involved, so a slow caller is never robbed of one. */
export async function dropLapsedPins(blobs: BlobStore, tenant: string): Promise<void> {
  await mapAll(await gather(listPins(blobs, tenant)), async ({ name, source, target }) => {
    if (target) {
      const log = new SessionLog(blobs, target.session);
      if ((await log.lastSeq()) < target.seq && !(await log.isDeleted())) return;
    } else await blobs.delete(entryName(source));
    await blobs.delete(name);
  });
}

export interface BaseUse {
  /** The uids of the bases that a session's snapshot or a pin descends from. */
  used: Set<string | undefined>;
  hasSessions: boolean;
  nowMs: number;
}

/** Ends an unused base's log with a claim, which also gives up on an upload for that slot, and keeps only a last entry. */
export async function retireBase(blobs: BlobStore, tenant: string, uid: string, use: BaseUse): Promise<void> {
  const log = new SessionLog(blobs, { tenant, uid });
  const [last] = await gather(log.list());
  const head = await log.head();
  // Whoever has just added to it is about to use it.
  if (head.seq !== (last?.seq ?? 0)) return;
  const unused = last && !last.isClaim ? !use.used.has(uid) : await hasAbandonedUpload(log, head.seq + 1, use);
  const { seq: lastSeq } = (unused ? await log.appendClaim(head, 0) : undefined) ?? head;
  for (const { name } of await gather(log.list({ below: lastSeq }))) await blobs.delete(name);
}

async function hasAbandonedUpload({ blobs, session }: SessionLog, seq: number, use: BaseUse): Promise<boolean> {
  const folder = packsFolder(session.tenant);
  const packs = await gather(blobs.list({ prefix: `${folder}${session.uid}/` }));
  const pending = packs.filter(({ name }) => parsePackId(name.slice(folder.length))?.seq === seq);
  const stalled = pending.every(({ modifiedMs }) => use.nowMs - modifiedMs > longestBaseUploadMs);
  return pending.length > 0 && (stalled || !use.hasSessions);
}
