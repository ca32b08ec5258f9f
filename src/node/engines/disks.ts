import { truncate, writeFile } from "node:fs/promises";
import { run } from "../host/run.ts";

export const diskPackages = { e2fsprogs: "mkfs.ext4" };

export async function makeSparseFile(path: string, mebibytes: number): Promise<void> {
  await writeFile(path, "");
  await truncate(path, mebibytes * 1024 * 1024);
}

/** A machine's own disk: a copy of `from`, or else an empty one. */
export function prepareDisk(path: string, mebibytes: number, from: string | undefined): Promise<void> {
  return from === undefined ? makeDisk(path, mebibytes) : copySparse(from, path);
}

/** An empty ext4 disk that takes almost no space, and so almost no time to copy. */
export async function makeDisk(path: string, mebibytes: number): Promise<void> {
  await makeSparseFile(path, mebibytes);
  const lazily = "lazy_itable_init=1,lazy_journal_init=1,nodiscard";
  // Blocks kept for root let the daemon go on after a user has filled the disk.
  await run("mkfs.ext4", ["-q", "-F", "-b", "4096", "-m", "1", "-O", "^resize_inode", "-E", lazily, path]);
}

/** Shares blocks where the file system can, and keeps holes. */
export async function copySparse(from: string, to: string): Promise<void> {
  await run("cp", ["--reflink=auto", "--sparse=auto", "--no-preserve=mode", from, to]);
}
