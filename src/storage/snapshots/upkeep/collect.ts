import type { BlobStore } from "../../blobs/blobs.ts";
import type { DataKey } from "../../keys/keys.ts";
import { mapAll } from "../ahead.ts";
import { digestOf } from "../format/entry.ts";
import { packsFolder, parsePackId } from "../format/names.ts";
import { decodePackIndex, encodePack } from "../format/pack.ts";
import type { Catalogue, LogSurvey } from "./catalogue.ts";
import { mark, planMarking, type MarkPlan } from "./mark.ts";

/** A pack is rewritten once this much of it is dead. */
const deadShareToCompact = 0.2;
const longestPackHeaderBytes = 512;
const tries = 3;

export interface Collection {
  catalogue: Catalogue;
  tenant: string;
  /** The sessions whose tombstones were seen before this began. */
  deleted: Set<string>;
  /** Undefined if the key is not to be had. */
  key: () => Promise<DataKey | undefined>;
  signal: AbortSignal;
}

/**
 * Frees the frames that nothing uses. The caller removes no entry and no pin meanwhile. The answer stands for the state
 * that it leaves; given that again as `last`, it marks nothing unless that state has changed. Undefined if it could not mark.
 */
export async function collect(collection: Collection, last: string): Promise<string | undefined> {
  const { catalogue, tenant, signal } = collection;
  const { blobs } = catalogue;
  for (let tried = 0; tried < tries; tried++) {
    const { plan, logs, damage } = await surveyTenant(collection);
    const doubtful = await doubtfulPacks(collection, logs, plan);
    const stateOf = (packs: string[]) => digestOf(Buffer.from([...plan.roots.keys(), ...packs].sort().join()));
    if (doubtful.length === 0 || stateOf(doubtful) === last) return last;
    if (damage) throw damage;

    const key = plan.roots.size > 0 ? await collection.key() : undefined;
    if (plan.roots.size > 0 && !key) return undefined;
    const marks = key ? await mark({ blobs, tenant, key }, plan.roots.values(), signal) : new Map<string, number>();
    if (!marks) continue;
    await mapAll(doubtful, async (pack) => {
      signal.throwIfAborted();
      await (marks.has(pack) ? undefined : blobs.delete(packsFolder(tenant) + pack));
    });
    const kept = doubtful.filter((pack) => marks.has(pack));
    for (const pack of kept) {
      signal.throwIfAborted();
      await compact(blobs, packsFolder(tenant) + pack, marks.get(pack) ?? 0);
    }
    return stateOf(kept);
  }
  return undefined;
}

/** Pins first for the copies that are under way, and pins again for the entries that were removed during the survey. */
async function surveyTenant({ catalogue, tenant, deleted, signal }: Collection) {
  const before = await catalogue.pinned(tenant, signal);
  const living = (await catalogue.logs(tenant)).filter(({ session }) => !deleted.has(session.uid));
  const logs = await mapAll(living, (log) => catalogue.survey(log, signal));
  const after = await catalogue.pinned(tenant, signal);

  const surveys = [...logs, before, after];
  const lastEntries = logs.flatMap(({ entries, snapshots }) => snapshots.filter(({ seq }) => seq === entries[0]?.seq));
  const snapshots = surveys.flatMap((survey) => survey.snapshots);
  const plan = planMarking(snapshots, [...lastEntries, ...after.snapshots]);
  return { plan, logs, damage: surveys.flatMap(({ damage }) => damage)[0] };
}

/** Those that may hold dead frames. One whose slot is still free is an upload in flight. */
async function doubtfulPacks({ catalogue, tenant, deleted }: Collection, logs: LogSurvey[], plan: MarkPlan) {
  const lastSeqs = new Map(logs.map(({ log, entries }) => [log.session.uid, entries[0]?.seq ?? 0]));
  const prefix = packsFolder(tenant);
  const doubtful: string[] = [];
  for await (const { name } of catalogue.blobs.list({ prefix })) {
    const id = name.slice(prefix.length);
    const pack = parsePackId(id);
    if (!pack || plan.whole.has(pack.upload)) continue;
    if (deleted.has(pack.uid) || pack.seq <= (lastSeqs.get(pack.uid) ?? 0)) doubtful.push(id);
  }
  return doubtful;
}

/** Frames are copied as they are sealed, and keep their numbers, so no page map changes. */
async function compact(blobs: BlobStore, object: string, used: number): Promise<void> {
  const isUsed = (index: number) => (used & (1 << index)) !== 0;
  const start = await blobs.get(object, { offset: 0, length: longestPackHeaderBytes });
  const extents = start ? decodePackIndex(object, start) : [];
  const bytesOf = (chosen: typeof extents) => chosen.reduce((sum, { length }) => sum + length, 0);
  if (bytesOf(extents.filter((_, index) => !isUsed(index))) <= deadShareToCompact * bytesOf(extents)) return;

  const pack = await blobs.get(object);
  if (!pack) return;
  const frames = decodePackIndex(object, pack).map(({ offset, length }, index) =>
    pack.subarray(offset, isUsed(index) ? offset + length : offset),
  );
  await blobs.put(object, encodePack(frames));
}
