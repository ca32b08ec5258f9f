import type { BlobStore } from "../../blobs/blobs.ts";
import { gather, mapAll } from "../ahead.ts";
import { entryName, logsFolder, packsFolder } from "../format/names.ts";
import { listPins } from "../log/pins.ts";
import { SessionLog } from "../log/session-log.ts";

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
