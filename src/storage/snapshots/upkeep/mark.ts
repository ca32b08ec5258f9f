import { LRUCache } from "lru-cache";
import type { Access } from "../access.ts";
import { decodeEntry, isSnapshot, openEntry, type Files } from "../format/entry.ts";
import { refKey, type Ref } from "../format/nodes.ts";
import { PackReader } from "../pages/pack-reader.ts";
import { walk } from "../pages/page-map.ts";
import type { Known } from "./catalogue.ts";

/** Files whose page maps must be walked, and the entries or pins that hold them. */
export interface Root {
  holders: Known[];
  part: "files" | "parentFiles";
}

export interface MarkPlan {
  /** The ids of uploads of which every frame is in use. */
  whole: Set<string>;
  roots: Map<string, Root>;
}

/**
 * Files use their own upload and frames of their parent's, so only those whose parent is gone need a walk. In an
 * unbroken history that is the oldest alone. `unconfirmed` are the entries whose writers may still build on their parents.
 */
export function planMarking(snapshots: Known[], unconfirmed: Known[]): MarkPlan {
  const whole = new Set(snapshots.map(({ header }) => header.content.id));
  const roots = new Map<string, Root>();
  const add = (known: Known, part: Root["part"]) => {
    const { id, parent } = known.header.content;
    if (parent === undefined || whole.has(parent)) return;
    const root = roots.get(`${id} ${part}`) ?? { holders: [], part };
    root.holders.push(known);
    roots.set(`${id} ${part}`, root);
  };
  for (const known of snapshots) add(known, "files");
  for (const known of unconfirmed) add(known, "parentFiles");
  return { whole, roots };
}

/** For each pack, a bit for each frame that is in use. */
export type Marks = Map<string, number>;

/** Undefined if a holder went in the meantime, since what it passed on to others is then unknown. */
export async function mark(access: Access, roots: Iterable<Root>, signal: AbortSignal): Promise<Marks | undefined> {
  const marks: Marks = new Map();
  const note = ({ frame }: Ref) => marks.set(frame.pack, (marks.get(frame.pack) ?? 0) | (1 << frame.index));
  const reader = new PackReader(access, signal);
  const entered = new LRUCache<string, true>({ maxSize: 200_000, sizeCalculation: () => 1 });
  const enter = (ref: Ref) => !entered.has(refKey(ref)) && Boolean(entered.set(refKey(ref), true));

  for (const root of roots) {
    const files = await filesOf(access, root);
    if (!files) return undefined;
    for (const file of Object.values(files)) {
      for await (const { ref, children } of walk(reader, file.root, { enter })) {
        note(ref);
        for (const child of children) if (child) note(child);
      }
    }
  }
  return marks;
}

async function filesOf({ blobs, key }: Access, { holders, part }: Root): Promise<Files | undefined> {
  for (const holder of holders) {
    const bytes = await blobs.get(holder.name);
    const entry = bytes && decodeEntry(holder, bytes);
    if (!entry || !isSnapshot(entry) || entry.header.content.id !== holder.header.content.id) return undefined;
    // A copy of the same content may lack `parentFiles`.
    const files = (await openEntry(key, entry)).body[part];
    if (files) return files;
  }
  return {};
}
