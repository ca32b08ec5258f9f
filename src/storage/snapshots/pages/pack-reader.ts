import { LRUCache } from "lru-cache";
import type { Access } from "../access.ts";
import { asCorruption, Corruption } from "../format/envelope.ts";
import { packsFolder } from "../format/names.ts";
import { decodeNodes, frameKey, type MapNode, type Ref } from "../format/nodes.ts";
import { decodePackIndex, openFrame, type Extent } from "../format/pack.ts";
import { NodeCache } from "./node-cache.ts";

/** An idle snapshot's pack fits, so its index, nodes and pages take one request together. */
const startBytes = 128 * 1024;

interface PackStart {
  index: Extent[];
  bytes: Buffer;
}

/** Shares a load between its callers, and forgets one that fails. */
export function cached<Value>(
  cache: LRUCache<string, Promise<Value>>,
  key: string,
  load: () => Promise<Value>,
): Promise<Value> {
  const known = cache.get(key);
  if (known) return known;
  const loading = load();
  cache.set(key, loading);
  loading.catch(() => cache.delete(key));
  return loading;
}

/** Fetches and authenticates frames, for one operation. */
export class PackReader {
  /** The stored size of the frames that it has opened. */
  openedBytes = 0;
  private readonly starts = new LRUCache<string, Promise<PackStart>>({ max: 96 });

  constructor(
    private readonly access: Access,
    private readonly signal: AbortSignal,
    private readonly nodes = new NodeCache(),
  ) {}

  async node({ frame, item }: Ref): Promise<MapNode> {
    const decoded = await cached(this.nodes.frames, frameKey(frame), async () =>
      // The copy lets go of the much larger buffer that it was decompressed into.
      decodeNodes(Buffer.concat(await this.frames(frame.pack, [frame.index]))),
    );
    return decoded(item);
  }

  /** `indexes` rise, and are fetched as one range. */
  async frames(pack: string, indexes: number[]): Promise<Buffer[]> {
    this.signal.throwIfAborted();
    const object = packsFolder(this.access.tenant) + pack;
    const start = () => cached(this.starts, object, () => this.fetchStart(object));
    for (let known = await start(); ;) {
      const frames = await this.open(object, known, indexes).catch(asCorruption);
      if (!(frames instanceof Corruption)) return frames;
      // Compaction may have moved the frames since the index was read.
      this.starts.delete(object);
      const fresh = await start();
      if (fresh.bytes.equals(known.bytes)) throw frames;
      known = fresh;
    }
  }

  private async fetchStart(object: string): Promise<PackStart> {
    const bytes = await this.fetch(object, { offset: 0, length: startBytes });
    return { bytes, index: decodePackIndex(object, bytes) };
  }

  private async fetch(object: string, range: Extent): Promise<Buffer> {
    const bytes = await this.access.blobs.get(object, range);
    if (!bytes) throw new Corruption(object, "is missing");
    return bytes;
  }

  private async open(object: string, start: PackStart, indexes: number[]): Promise<Buffer[]> {
    const extents = indexes.map((index) => {
      const extent = start.index[index];
      if (!extent?.length) throw new Corruption(object, `lacks frame ${index}`);
      return { index, from: extent.offset, to: extent.offset + extent.length };
    });
    const offset = Math.min(...extents.map(({ from }) => from));
    const end = Math.max(...extents.map(({ to }) => to));
    const bytes =
      end <= start.bytes.length
        ? start.bytes.subarray(offset)
        : await this.fetch(object, { offset, length: end - offset });
    this.openedBytes += end - offset;
    return Promise.all(
      extents.map(({ index, from, to }) =>
        openFrame(this.access.key, { object, index }, bytes.subarray(from - offset, to - offset)),
      ),
    );
  }
}
