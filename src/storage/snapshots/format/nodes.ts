import { z } from "zod";

export const fanOut = 32;

export const FrameRef = z.object({
  pack: z.string(),
  index: z.int(),
  /** How many pages or nodes it holds, so that a writer can tell how much of it is still in use. */
  items: z.int(),
});
export type FrameRef = z.infer<typeof FrameRef>;

/** One page, or one node of a page map. */
export const Ref = z.object({ frame: FrameRef, item: z.int() });
export type Ref = z.infer<typeof Ref>;

/** `fanOut` children, of which the missing are holes. */
export type MapNode = (Ref | undefined)[];

const frameKeys = new WeakMap<FrameRef, string>();

/** Remembered, since hashing a fresh string for every page would be most of a commit's work. */
export function frameKey(frame: FrameRef): string {
  let key = frameKeys.get(frame);
  if (key === undefined) frameKeys.set(frame, (key = `${frame.pack}:${frame.index}`));
  return key;
}

export const refKey = ({ frame, item }: Ref) => `${frameKey(frame)}:${item}`;

function varints(values: number[]): Buffer {
  const bytes: number[] = [];
  for (let value of values) {
    for (; value >= 0x80; value >>>= 7) bytes.push((value & 0x7f) | 0x80);
    bytes.push(value);
  }
  return Buffer.from(bytes);
}

class Cursor {
  constructor(
    private readonly bytes: Buffer,
    public offset = 0,
  ) {}

  varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 0x80) {
      const byte = this.bytes.readUInt8(this.offset++);
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  }

  text(): string {
    const length = this.varint();
    return this.bytes.toString("latin1", this.offset, (this.offset += length));
  }

  list<Item>(next: () => Item): Item[] {
    return Array.from({ length: this.varint() }, next);
  }
}

function numberOf<Key>(table: Map<Key, number>, key: Key): number {
  const number = table.get(key) ?? table.size;
  table.set(key, number);
  return number;
}

/** Within a node the items of one frame only rise, so each is stored as a gap. That is mostly 0, and compresses away. */
export function encodeNodes(nodes: MapNode[]): Buffer {
  const packs = new Map<string, number>();
  const frames = new Map<string, number>();
  const frameTable: number[] = [];
  const encoded = nodes.map((children) => {
    const nextItem = new Map<number, number>();
    const values: number[] = [];
    for (const child of children) {
      if (!child) {
        values.push(0);
        continue;
      }
      const frame = numberOf(frames, frameKey(child.frame));
      if (frame * 3 === frameTable.length) {
        frameTable.push(numberOf(packs, child.frame.pack), child.frame.index, child.frame.items);
      }
      values.push(frame + 1, child.item - (nextItem.get(frame) ?? 0));
      nextItem.set(frame, child.item + 1);
    }
    return varints(values);
  });
  return Buffer.concat([
    varints([packs.size]),
    ...[...packs.keys()].flatMap((pack) => [varints([pack.length]), Buffer.from(pack, "latin1")]),
    varints([frames.size, ...frameTable, nodes.length, ...encoded.map(({ length }) => length)]),
    ...encoded,
  ]);
}

/** A node is decoded only when it is asked for, since most in an old frame have been replaced. */
export type NodeFrame = (item: number) => MapNode;

export function decodeNodes(bytes: Buffer): NodeFrame {
  const tables = new Cursor(bytes);
  const packs = tables.list(() => tables.text());
  const frames = tables.list(() => ({
    pack: at(packs, tables.varint()),
    index: tables.varint(),
    items: tables.varint(),
  }));
  const lengths = tables.list(() => tables.varint());
  let end = tables.offset;
  const offsets = lengths.map((length) => (end += length) - length);
  return (item) => {
    const cursor = new Cursor(bytes, at(offsets, item));
    const nextItem = new Map<number, number>();
    const children: MapNode = [];
    while (children.length < fanOut) {
      const frame = cursor.varint() - 1;
      const child = frame < 0 ? undefined : { frame: at(frames, frame), item: cursor.varint() };
      if (child) nextItem.set(frame, (child.item += nextItem.get(frame) ?? 0) + 1);
      children.push(child);
    }
    return children;
  };
}

function at<Item>(table: Item[], index: number): Item {
  const item = table[index];
  if (item === undefined) throw new RangeError(`A page map names entry ${index} of a table of ${table.length}.`);
  return item;
}
