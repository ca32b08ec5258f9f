import { readdir, rmdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../durable-files.ts";
import type { BlobInfo, BlobListing } from "./blobs.ts";
import { isSegment } from "./names.ts";

const statsAtOnce = 32;

/** The folders that hold a name, innermost first and each with its slash. The root is not among them. */
export function foldersAbove(name: string): string[] {
  return [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index + 1)).reverse();
}

/** Safe beside writers: the kernel removes only a folder that is empty, and a writer makes its folder again. */
export async function removeEmptyFoldersAbove(root: string, name: string): Promise<void> {
  try {
    for (const folder of foldersAbove(name)) await rmdir(join(root, folder));
  } catch {
    // The first that is in use ends it.
  }
}

/** What is directly in a folder, in byte order. A folder ends with a slash, so that it sorts where its contents do. */
export async function entriesOf(root: string, folder: string): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch(ifMissing);
  // A writer that crashed left it, and it would slow every listing from now on.
  if (entries?.length === 0) await removeEmptyFoldersAbove(root, folder);
  return (entries ?? [])
    .filter(({ name }) => isSegment(name))
    .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
    .sort();
}

/** Reads a folder only when the listing has come to it. */
export async function* walk(root: string, { prefix, after = "", limit = Infinity }: BlobListing) {
  let left = limit;
  const describe = async (name: string): Promise<BlobInfo | undefined> => {
    const stats = await stat(join(root, name)).catch(ifMissing);
    return stats && { name, sizeBytes: stats.size, modifiedMs: Math.floor(stats.mtimeMs) };
  };

  async function* visit(folder: string): AsyncGenerator<BlobInfo> {
    const names = (await entriesOf(root, folder))
      .map((entry) => folder + entry)
      .filter((name) => name > after || (name.endsWith("/") && after.startsWith(name)));
    for (let next = 0; next < names.length && left > 0;) {
      const ahead = names.slice(next, next + Math.min(left, statsAtOnce));
      const subfolder = ahead.find((name) => name.endsWith("/"));
      const files = subfolder ? ahead.slice(0, ahead.indexOf(subfolder)) : ahead;
      const found = (await Promise.all(files.map(describe))).filter((info) => info !== undefined);
      left -= found.length;
      yield* found;
      if (subfolder) yield* visit(subfolder);
      next += files.length + (subfolder ? 1 : 0);
    }
  }

  yield* visit(prefix);
}
