import type { BlobInfo, BlobStore } from "../../blobs/blobs.ts";
import type { Entry } from "../format/entry.ts";
import { entryName, pinsFolder, randomName, tombstoneName, type Slot } from "../format/names.ts";

/** A copy of an entry, which keeps its pages from collection whatever becomes of the entry. */
export interface Pin extends BlobInfo {
  source: Slot;
  /** The slot that will need the pages. Without one, the pin records that the source was removed. */
  target: Slot | undefined;
}

export type Unpin = () => Promise<void>;

const slotPath = ({ session, seq }: Slot) => `${session.uid}--${seq}`;

function pinName(source: Slot, target: Slot | undefined): string {
  const name = `${randomName()}..${slotPath(source)}..${target ? slotPath(target) : "removed"}`;
  return pinsFolder(source.session.tenant) + name;
}

export async function* listPins(blobs: BlobStore, tenant: string): AsyncGenerator<Pin> {
  const parseSlot = (path = ""): Slot | undefined => {
    const [, uid, seq] = /^(.+)--([0-9]+)$/.exec(path) ?? [];
    return uid === undefined ? undefined : { session: { tenant, uid }, seq: Number(seq) };
  };
  for await (const info of blobs.list({ prefix: pinsFolder(tenant) })) {
    const [source, target] = info.name.split("..").slice(1).map(parseSlot);
    if (source) yield { ...info, source, target };
  }
}

/**
 * Holds `source` until `target` is filled, and gives the way to let go sooner, which is safe once no write to `target`
 * can still land. Undefined if the source has gone.
 */
export async function pin(blobs: BlobStore, source: Entry, target: Slot): Promise<Unpin | undefined> {
  const name = pinName(source, target);
  // One that is left behind lapses by itself.
  const unpin = () => blobs.delete(name).catch(() => undefined);
  await blobs.put(name, source.bytes);
  const [entry, tombstone] = await Promise.all([
    blobs.get(entryName(source)),
    blobs.get(tombstoneName(source.session)),
  ]);
  if (entry?.equals(source.bytes) && !tombstone) return unpin;
  await unpin();
  return undefined;
}

/** The pin is for a collection that is under way, which might see neither this entry nor one just made from it. */
export async function removeEntry(blobs: BlobStore, slot: Slot, bytes: Buffer): Promise<void> {
  await blobs.put(pinName(slot, undefined), bytes);
  await blobs.delete(entryName(slot));
}
