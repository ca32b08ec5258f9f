import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { readFile, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Chunk, Upload } from "../../protocol/rpc/service.ts";
import { SpaceError } from "../../resources/errors.ts";
import type { GuestImages } from "../engines/engine.ts";
import type { Artifacts } from "../images/artifacts.ts";
import { asSnapshotError } from "./disk-errors.ts";

const largestImageBytes = 16 * 2 ** 30;
const name = "image";

/** The node's guest images by their SHA-256: today's, and those that it has taken in for older snapshots. */
export class Images {
  private readonly digests = new Map<string, Promise<string>>();

  constructor(
    private readonly artifacts: Artifacts,
    private readonly current: GuestImages,
  ) {}

  digestOf(path: string): Promise<string> {
    const digest = this.digests.get(path) ?? this.measure(path);
    this.digests.set(path, digest);
    digest.catch(() => this.digests.delete(path));
    return digest;
  }

  /** The image's path, if the node has it. */
  async find(digest: string): Promise<string | undefined> {
    // Today's come first, so that all VMs share one file's page cache.
    for (const path of Object.values({ ...this.current })) if ((await this.digestOf(path)) === digest) return path;
    const path = join(this.artifacts.locate({ name, inputs: [digest] }), digest);
    if (!existsSync(path)) return undefined;
    this.digests.set(path, Promise.resolve(digest));
    return path;
  }

  async locate(digest: string): Promise<string> {
    const path = await this.find(digest);
    if (path === undefined) throw new SpaceError("not_found", `The node does not have the image ${digest}.`);
    return path;
  }

  async read(digest: string): Promise<AsyncIterable<Chunk>> {
    return chunksOf(await this.locate(digest));
  }

  async add(digest: string, body: Upload["body"]): Promise<void> {
    const title = `Fetching the image ${digest.slice(0, 12)}, which a snapshot needs`;
    const build = (directory: string) => writeFile(join(directory, digest), verified(body, digest));
    await this.artifacts.obtain({ name, title, inputs: [digest], build }).catch((error: unknown) => {
      throw asSnapshotError(error);
    });
  }

  /** The digest is an artifact of its own, since the image may be in a cache that is read-only. */
  private async measure(path: string): Promise<string> {
    // Two builds from the same inputs differ, so the path alone does not say what is in the file.
    const { size, ctimeMs } = await stat(path);
    const directory = await this.artifacts.obtain({
      name: "digest",
      title: `Taking the digest of ${basename(path)}`,
      inputs: [path, size, ctimeMs],
      async build(partial) {
        const hash = createHash("sha256");
        for await (const { data } of chunksOf(path)) hash.update(data);
        await writeFile(join(partial, "sha256"), hash.digest("hex"));
      },
    });
    return readFile(join(directory, "sha256"), "utf8");
  }
}

async function* chunksOf(path: string): AsyncGenerator<Chunk> {
  const stream: AsyncIterable<Buffer> = createReadStream(path, { highWaterMark: 1024 * 1024 });
  for await (const data of stream) yield { data };
}

async function* verified(body: Upload["body"], digest: string): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  let sizeBytes = 0;
  for await (const chunk of body) {
    sizeBytes += chunk.length;
    if (sizeBytes > largestImageBytes) throw new SpaceError("too_large", "An image can be at most 16 GiB.");
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") === digest) return;
  throw new SpaceError("snapshot_corrupt", `The image ${digest} is damaged. Run \`space snapshots verify\`.`);
}
