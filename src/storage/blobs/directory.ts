import { randomUUID } from "node:crypto";
import { link, mkdir, open, readdir, rename, rm, stat, unlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { errnoOf, SpaceError, toError } from "../../resources/errors.ts";
import { ifMissing, syncFolder, writeNewFile } from "../durable-files.ts";
import type { BlobInfo, BlobListing, BlobStore } from "./blobs.ts";
import { entriesOf, foldersAbove, removeEmptyFoldersAbove, walk } from "./directory-tree.ts";
import { checkedName, checkedPrefix } from "./names.ts";

/** One file for each blob. Any number of processes may share `root`, which is made at the first write. */
export function openDirectoryBlobs(root: string): BlobStore {
  return new DirectoryBlobs(root);
}

/** No blob's name has an underscore. */
const draftsFolder = "_drafts";
/** A writer that takes longer finds its draft gone, and fails. */
const draftLifeMs = 60 * 60 * 1000;
const mostPlacings = 32;

class DirectoryBlobs implements BlobStore {
  private sweptAtMs = -Infinity;

  constructor(private readonly root: string) {}

  async get(name: string, range?: { offset: number; length: number }): Promise<Buffer | undefined> {
    return readPart(join(this.root, checkedName(name)), range).catch(this.fail(`read ${name}`));
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    await this.write(checkedName(name), bytes, rename).catch(this.fail(`write ${name}`));
  }

  async create(name: string, bytes: Uint8Array): Promise<boolean> {
    return this.write(checkedName(name), bytes, link).catch(this.fail(`write ${name}`));
  }

  async delete(name: string): Promise<void> {
    const path = join(this.root, checkedName(name));
    // Callers delete in an order, which a power cut must not change.
    await unlink(path)
      .then(() => syncFolder(dirname(path)), ifMissing)
      .catch(this.fail(`delete ${name}`));
    await removeEmptyFoldersAbove(this.root, name);
  }

  async *list(listing: BlobListing): AsyncIterable<BlobInfo> {
    checkedPrefix(listing.prefix);
    try {
      yield* walk(this.root, listing);
    } catch (error) {
      this.fail(`list ${listing.prefix}`)(error);
    }
  }

  async folders(prefix: string): Promise<string[]> {
    const entries = await entriesOf(this.root, checkedPrefix(prefix)).catch(this.fail(`list ${prefix}`));
    return entries.filter((entry) => entry.endsWith("/")).map((entry) => entry.slice(0, -1));
  }

  close(): void {
    // No file stays open between calls.
  }

  /** False if `place` found the name taken. */
  private async write(name: string, bytes: Uint8Array, place: typeof link): Promise<boolean> {
    const draft = join(this.root, draftsFolder, randomUUID());
    const path = join(this.root, name);
    try {
      await inFolder(dirname(draft), () => writeNewFile(draft, bytes));
      const { mtimeMs } = await stat(draft);
      const placed = await inFolder(dirname(path), () => place(draft, path)).then(() => true, ifTaken);
      // Whoever made a folder, or took the name, may not have synced it yet.
      await Promise.all([...foldersAbove(name), ""].map((folder) => syncFolder(join(this.root, folder))));
      await this.sweepDrafts(mtimeMs);
      return placed;
    } finally {
      await rm(draft, { force: true });
    }
  }

  /** Removes what crashed writers left. `nowMs` is by the file system's clock, which may be another machine's. */
  private async sweepDrafts(nowMs: number): Promise<void> {
    if (nowMs - this.sweptAtMs < draftLifeMs) return;
    this.sweptAtMs = nowMs;
    const folder = join(this.root, draftsFolder);
    const sweep = async (path: string) => {
      if (nowMs - (await stat(path)).mtimeMs > draftLifeMs) await unlink(path);
    };
    await Promise.allSettled((await readdir(folder)).map((draft) => sweep(join(folder, draft))));
  }

  private fail(action: string): (cause: unknown) => never {
    return (cause) => {
      const what = `Could not ${action} in ${this.root}`;
      throw ["ENOSPC", "EDQUOT"].includes(errnoOf(cause) ?? "")
        ? new SpaceError("storage_full", `${what}: the disk is full. Free some space, or delete sessions.`, { cause })
        : new SpaceError("unavailable", `${what}: ${toError(cause).message}`, { cause });
    };
  }
}

/** Makes the folder if `action` misses it, and again if a delete removes it for being empty. */
async function inFolder(folder: string, action: () => Promise<void>): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      if (tries > 1) await mkdir(folder, { recursive: true, mode: 0o700 });
      await action();
      return;
    } catch (error) {
      if (errnoOf(error) !== "ENOENT" || tries === mostPlacings) throw error;
    }
  }
}

function ifTaken(error: unknown): false {
  if (errnoOf(error) === "EEXIST" && error instanceof Error && "syscall" in error && error.syscall === "link") {
    return false;
  }
  throw error;
}

async function readPart(path: string, range = { offset: 0, length: Infinity }): Promise<Buffer | undefined> {
  const file = await open(path, "r").catch(ifMissing);
  if (!file) return undefined;
  try {
    const { size } = await file.stat();
    const bytes = Buffer.allocUnsafe(Math.max(0, Math.min(range.length, size - range.offset)));
    for (let filled = 0; filled < bytes.length;) {
      const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, range.offset + filled);
      if (bytesRead === 0) return bytes.subarray(0, filled);
      filled += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}
