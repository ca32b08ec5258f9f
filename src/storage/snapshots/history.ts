import { SpaceError } from "../../resources/errors.ts";
import type { PointInTime, SnapshotInfo } from "../../resources/snapshot.ts";
import type { DataKey } from "../keys/keys.ts";
import { mapAll } from "./ahead.ts";
import {
  isSnapshot,
  longestClaimBytes,
  openEntry,
  toSnapshot,
  type Entry,
  type SnapshotHeader,
} from "./format/entry.ts";
import { asCorruption, Corruption } from "./format/envelope.ts";
import { lastSeq, seqOfSnapshot, snapshotId } from "./format/names.ts";
import { removeEntry } from "./log/pins.ts";
import type { SessionLog } from "./log/session-log.ts";

type SnapshotEntry = Entry<SnapshotHeader>;

export function snapshotNotFound(what: string): SpaceError {
  return new SpaceError("snapshot_not_found", `The session has no snapshot ${what}. List its snapshots to choose one.`);
}

/** A deleted session shows nothing, not even damage, though its entries stay until they are collected. */
async function unlessDeleted<Found>(log: SessionLog, finding: Promise<Found>): Promise<Found | undefined> {
  const [deleted] = await Promise.all([log.isDeleted(), finding.catch(() => undefined)]);
  return deleted ? undefined : finding;
}

export function newestEntry(log: SessionLog): Promise<SnapshotEntry | undefined> {
  return unlessDeleted(log, log.newest());
}

export async function findEntry(log: SessionLog, { snapshot, at }: PointInTime): Promise<SnapshotEntry> {
  const finding = snapshot !== undefined ? byId(log, snapshot) : at !== undefined ? byTime(log, at) : log.newest();
  const entry = await unlessDeleted(log, finding);
  if (!entry) throw snapshotNotFound(snapshot ?? (at === undefined ? "yet" : `at or before ${at}`));
  return entry;
}

async function byId(log: SessionLog, id: string): Promise<SnapshotEntry | undefined> {
  const seq = seqOfSnapshot(log.session, id);
  const entry = seq === undefined ? undefined : await log.entry(seq);
  return entry && isSnapshot(entry) ? entry : undefined;
}

/** The newest snapshot below a slot whose header can be read. */
export async function newestSound(log: SessionLog, below = lastSeq): Promise<SnapshotEntry | undefined> {
  for await (const { seq, isClaim } of log.list({ below })) {
    const entry = isClaim ? undefined : await log.entry(seq).catch(asCorruption);
    if (entry && !(entry instanceof Corruption) && isSnapshot(entry)) return entry;
  }
  return undefined;
}

/** Times never fall within a log, so the earliest snapshot that is too late is found by bisection. */
async function byTime(log: SessionLog, at: string): Promise<SnapshotEntry | undefined> {
  const atMs = Date.parse(at);
  if (Number.isNaN(atMs)) throw new SpaceError("invalid_request", `${at} is not a time. Use RFC 3339.`);
  let early = 0;
  let late = (await log.lastSeq()) + 1;
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    const entry = await newestSound(log, middle + 1);
    if (entry && entry.header.createdMs > atMs) late = entry.seq;
    else early = middle;
  }
  return log.newest(late);
}

/** A damaged entry is left out, so that the sound ones can still be chosen from. */
export async function listSnapshots(
  log: SessionLog,
  unlock: () => Promise<DataKey>,
  { limit, after }: { limit: number; after?: string | undefined },
): Promise<{ items: SnapshotInfo[]; next: string | undefined }> {
  const below = after === undefined ? lastSeq : seqOfSnapshot(log.session, after);
  if (below === undefined) {
    throw new SpaceError(
      "invalid_cursor",
      "That is not a cursor of this session's snapshots. List them from the start.",
    );
  }
  const seqs = (await unlessDeleted(log, snapshotSeqs(log, below, limit + 1))) ?? [];
  if (seqs.length === 0) return { items: [], next: undefined };
  const key = await unlock();
  const shown = seqs.slice(0, limit);
  const opened = await mapAll(shown, async (seq) => {
    try {
      const entry = await log.entry(seq);
      return entry && isSnapshot(entry) ? [toSnapshot(await openEntry(key, entry)).info] : [];
    } catch (error) {
      asCorruption(error);
      return [];
    }
  });
  const last = seqs.length > limit ? shown.at(-1) : undefined;
  return { items: opened.flat(), next: last === undefined ? undefined : snapshotId(log.slot(last)) };
}

async function snapshotSeqs(log: SessionLog, below: number, count: number): Promise<number[]> {
  const seqs: number[] = [];
  for await (const { seq, isClaim } of log.list({ below, batch: count + 1 })) {
    if (!isClaim && seqs.push(seq) === count) break;
  }
  return seqs;
}

/** It opens nothing, so a damaged snapshot can be removed too. */
export async function removeSnapshot(log: SessionLog, id: string): Promise<void> {
  const seq = seqOfSnapshot(log.session, id);
  const bytes = seq === undefined ? undefined : await unlessDeleted(log, log.bytes(seq));
  if (seq === undefined || !bytes || bytes.length <= longestClaimBytes) throw snapshotNotFound(id);
  const [newest = 0] = await snapshotSeqs(log, lastSeq, 1);
  if (seq >= newest) {
    throw new SpaceError(
      "conflict",
      `${id} is the snapshot that its session carries on from. Delete the session instead.`,
    );
  }
  await removeEntry(log.blobs, log.slot(seq), bytes);
}
