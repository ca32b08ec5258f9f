import { gather, mapAll } from "../ahead.ts";
import { isBase, packsFolder, parsePackId } from "../format/names.ts";
import { SessionLog } from "../log/session-log.ts";
import type { Catalogue, LogSurvey, Survey } from "./catalogue.ts";
import { storedUids } from "./clear-out.ts";

/** Giving up on an upload too early is safe: its writer stores the base again. */
const longestUploadMs = 60 * 60 * 1000;

/** Taken before the pins and the sessions are, so that a base which is stored in between is not taken for unused. */
export async function surveyBases(catalogue: Catalogue, tenant: string, signal: AbortSignal): Promise<LogSurvey[]> {
  const uids = (await storedUids(catalogue.blobs, tenant)).filter(isBase);
  return mapAll(uids, (uid) => catalogue.survey(new SessionLog(catalogue.blobs, { tenant, uid }), signal));
}

/** A claim ends the log of a base that is unused, damaged or abandoned halfway. Only each log's last entry is kept. */
export async function retireBases(bases: LogSurvey[], users: { pinned: Survey; sessions: LogSurvey[] }, nowMs: number) {
  const snapshots = [users.pinned, ...users.sessions].flatMap((survey) => survey.snapshots);
  const used = new Set(snapshots.map(({ header }) => header.content.base));
  const hasWriters = users.sessions.some(({ entries }) => entries.length > 0);

  for (const { log, entries, snapshots } of bases) {
    const [last, ...earlier] = entries;
    const seq = last?.seq ?? 0;
    const retires =
      last && !last.isClaim
        ? !used.has(log.session.uid) || snapshots[0]?.seq !== seq
        : await hasUploadIdleSince(log, seq + 1, hasWriters ? nowMs - longestUploadMs : Infinity);
    const head = retires ? await log.head() : undefined;
    const ended = head?.seq === seq && (await log.appendClaim(head, 0));
    for (const { name } of ended ? entries : earlier) await log.blobs.delete(name);
  }
}

async function hasUploadIdleSince({ blobs, session }: SessionLog, seq: number, sinceMs: number): Promise<boolean> {
  const folder = packsFolder(session.tenant);
  const packs = await gather(blobs.list({ prefix: `${folder}${session.uid}/` }));
  const pending = packs.filter(({ name }) => parsePackId(name.slice(folder.length))?.seq === seq);
  return pending.length > 0 && pending.every(({ modifiedMs }) => modifiedMs < sinceMs);
}
