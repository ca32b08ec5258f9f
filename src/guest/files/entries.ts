import { chmodSync, chownSync, lstatSync, mkdirSync, readlinkSync, statSync, type Stats } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { SpaceError } from "../../resources/errors.ts";
import { bytesToPath, pathToBytes } from "../../resources/file-name.ts";
import type { FileEntry, FileList } from "../../resources/file.ts";
import type { Account } from "../accounts.ts";

/** Keeps a page within one message, however its names must be escaped. */
const mostPageCharacters = 400_000;

export function describeFile(path: string, stats: Stats = lstatSync(pathToBytes(path))): FileEntry {
  return {
    name: basename(path),
    path,
    type: stats.isFile() ? "file" : stats.isDirectory() ? "directory" : stats.isSymbolicLink() ? "symlink" : "other",
    size: stats.size,
    mode: (stats.mode & 0o7777).toString(8).padStart(4, "0"),
    uid: stats.uid,
    gid: stats.gid,
    modifiedAt: stats.mtime.toISOString(),
    ...(stats.isSymbolicLink() && { target: bytesToPath(readlinkSync(pathToBytes(path), "buffer")) }),
  };
}

export async function listDirectory(path: string, limit: number, after = ""): Promise<FileList> {
  // As Latin-1, names sort by their bytes.
  const last = pathToBytes(after).toString("latin1");
  const names = (await readdir(pathToBytes(path), "latin1")).filter((name) => name > last).sort();
  const items: FileEntry[] = [];
  let characters = 0;
  for (const name of names) {
    if (items.length === limit || characters > mostPageCharacters) return { items, next: items.at(-1)?.name ?? null };
    const child = join(path, bytesToPath(Buffer.from(name, "latin1")));
    const stats = lstatSync(pathToBytes(child), { throwIfNoEntry: false });
    if (!stats) continue;
    const entry = describeFile(child, stats);
    items.push(entry);
    characters += 2 * child.length + (entry.target?.length ?? 0) + 32;
  }
  return { items, next: null };
}

/** As `mkdir -p`. Only the directories that it makes are given to `owner`, and only the last gets `mode`. */
export function makeDirectories(path: string, owner: Account, mode?: number): void {
  const bytes = pathToBytes(path);
  const existing = statSync(bytes, { throwIfNoEntry: false });
  if (existing?.isDirectory()) return;
  if (existing) throw new SpaceError("not_a_directory", `${path} exists, and is not a directory.`);
  makeDirectories(dirname(path), owner);
  mkdirSync(bytes);
  chownSync(bytes, owner.uid, owner.gid);
  if (mode !== undefined) chmodSync(bytes, mode);
}
