import { createHash } from "node:crypto";
import { SpaceError } from "../../../resources/errors.ts";
import { Digest } from "../../../resources/snapshot.ts";
import type { BlobStore } from "../../blobs/blobs.ts";
import { ahead, mapAll } from "../ahead.ts";
import { Corruption, encodeEnvelope } from "../format/envelope.ts";
import { randomName } from "../format/names.ts";
import type { ImageStore } from "../repository.ts";
import { ImageCopy } from "./image-copy.ts";

const imagesFolder = "images/";
const marker = encodeEnvelope({ kind: "marker" });
const uploads = 3;

const folderOf = (digest: string) => `${imagesFolder}${Digest.parse(digest)}/`;
const wantedName = (digest: string) => `${folderOf(digest)}wanted`;

/**
 * `ensure` writes `wanted` and then looks for `doomed`, and `collect` does the reverse, so at least one sees the other.
 * `needed` gives the images of every snapshot there is.
 */
export class Images implements ImageStore {
  constructor(
    private readonly blobs: BlobStore,
    private readonly needed: (signal: AbortSignal) => Promise<Set<string>>,
  ) {}

  async ensure(digest: string, read: () => AsyncIterable<Uint8Array>): Promise<void> {
    for (let uploaded = 0; ; uploaded++) {
      await this.blobs.put(wantedName(digest), marker);
      if (await this.usableCopy(digest)) return;
      if (uploaded === uploads) {
        throw new SpaceError("unavailable", `The image ${digest} was collected while it was being stored. Try again.`);
      }
      await new ImageCopy(this.blobs, `${folderOf(digest)}${randomName()}/`).write(digest, read());
    }
  }

  async *read(digest: string): AsyncGenerator<Buffer> {
    const copy = await this.usableCopy(digest);
    let chunks: number | undefined;
    // A collector that crashed may have left its mark on a copy that is whole.
    for (const candidate of copy ? [copy] : await this.copies(digest)) chunks ??= await candidate.chunks();
    const object = folderOf(digest).slice(0, -1);
    if (chunks === undefined) throw new Corruption(object, "is missing");
    const hash = createHash("sha256");
    const indexes = Array.from({ length: chunks }, (_, index) => index);
    for await (const chunk of ahead(indexes, 3, (index) => this.readChunk(digest, copy, index))) {
      hash.update(chunk);
      yield chunk;
    }
    if (hash.digest("hex") !== digest) throw new Corruption(object, "is not what its digest says");
  }

  async collect(signal: AbortSignal): Promise<void> {
    const digests = (await this.blobs.folders(imagesFolder)).filter((name) => Digest.safeParse(name).success);
    if (digests.length === 0) return;
    // Used up before the snapshots are surveyed, so that an `ensure` from here on counts for the next call as well.
    const asked = await mapAll(digests, async (digest) => {
      const wanted = await this.blobs.get(wantedName(digest));
      if (wanted) await this.blobs.delete(wantedName(digest));
      return wanted && digest;
    });
    const needed = await this.needed(signal);
    for (const digest of digests) {
      signal.throwIfAborted();
      if (needed.has(digest)) await this.blobs.put(wantedName(digest), marker);
      await (needed.has(digest) || asked.includes(digest) ? this.keepOneCopy(digest) : this.removeUnlessWanted(digest));
    }
  }

  private async removeUnlessWanted(digest: string): Promise<void> {
    for (const copy of await this.copies(digest)) {
      await this.blobs.put(copy.doomed, marker);
      if (await this.blobs.get(wantedName(digest))) return this.blobs.delete(copy.doomed);
      await copy.remove();
    }
  }

  /** Nodes that store an image at the same moment each leave a copy, and one that crashes leaves part of one. */
  private async keepOneCopy(digest: string): Promise<void> {
    const kept = await this.usableCopy(digest);
    if (!kept) return;
    for (const copy of await this.copies(digest)) {
      if (copy.folder === kept.folder) continue;
      await this.blobs.put(copy.doomed, marker);
      await copy.remove();
    }
  }

  /** Every copy has the same chunks, so another serves if this one is collected. */
  private async readChunk(digest: string, preferred: ImageCopy | undefined, index: number): Promise<Buffer> {
    let chunk = preferred && (await this.blobs.get(preferred.chunk(index)));
    for (const copy of chunk ? [] : await this.copies(digest)) chunk ??= await this.blobs.get(copy.chunk(index));
    if (!chunk) throw new Corruption(folderOf(digest).slice(0, -1), `lacks chunk ${index}`);
    return chunk;
  }

  private async usableCopy(digest: string): Promise<ImageCopy | undefined> {
    for (const copy of await this.copies(digest)) if (await copy.isUsable()) return copy;
    return undefined;
  }

  private async copies(digest: string): Promise<ImageCopy[]> {
    const names = (await this.blobs.folders(folderOf(digest))).sort();
    return names.map((name) => new ImageCopy(this.blobs, `${folderOf(digest)}${name}/`));
  }
}
