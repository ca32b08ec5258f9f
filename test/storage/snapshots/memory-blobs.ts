import type { BlobListing, BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const startMs = new ManualClock().now();

/** A test double, for tests that need thousands of stores. Like a directory's, its listings are not of one instant. */
export class MemoryBlobs implements BlobStore {
  private readonly objects = new Map<string, { bytes: Buffer; modifiedMs: number }>();
  private writes = 0;

  async get(name: string, { offset, length } = { offset: 0, length: Infinity }) {
    const bytes = this.objects.get(name)?.bytes;
    return bytes && Buffer.from(bytes.subarray(offset, offset + length));
  }

  async put(name: string, bytes: Uint8Array) {
    this.objects.set(name, { bytes: Buffer.from(bytes), modifiedMs: startMs + this.writes++ });
  }

  async create(name: string, bytes: Uint8Array) {
    if (this.objects.has(name)) return false;
    await this.put(name, bytes);
    return true;
  }

  async delete(name: string) {
    this.objects.delete(name);
  }

  async *list({ prefix, after = "", limit = Infinity }: BlobListing) {
    let left = limit;
    for (const name of this.namesIn(prefix)
      .filter((name) => name > after)
      .sort()) {
      const object = this.objects.get(name);
      if (object && left-- > 0) yield { name, sizeBytes: object.bytes.length, modifiedMs: object.modifiedMs };
    }
  }

  async folders(prefix: string) {
    const paths = this.namesIn(prefix).map((name) => name.slice(prefix.length).split("/"));
    return [...new Set(paths.filter((path) => path.length > 1).map((path) => path[0]!))];
  }

  close() {}

  private namesIn(prefix: string) {
    return [...this.objects.keys()].filter((name) => name.startsWith(prefix));
  }
}
