import { randomUUID } from "node:crypto";
import { chmod, link, lstat, lutimes, mkdir, rename, rm, symlink, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { errnoOf, SpaceError } from "../../../resources/errors.ts";
import { pathToBytes } from "../../../resources/file-name.ts";
import { invalidArchive, typeFlags, type Header } from "./header.ts";
import type { Entry } from "./read.ts";

export type Entries = AsyncIterable<Entry> | Iterable<Entry>;

/**
 * Writes a guest's entries into an existing folder, and nowhere else. That rests on three rules: a name holds no `..`,
 * every parent is a real folder that is never replaced, and nothing is opened in place, so no link is ever followed.
 * Owners and set-id bits are dropped, and `onSkip` is told of each pipe or device.
 */
export async function unpack(entries: Entries, root: string, onSkip: (name: string) => void) {
  const realFolders = new Set(["."]);
  const writtenFiles = new Set<string>();
  const folderHeaders = new Map<string, Header>();
  const pathOf = (name: string) => pathToBytes(`${root}/${name}`);

  async function ensureFolder(name: string): Promise<void> {
    if (realFolders.has(name)) return;
    await ensureFolder(dirname(name));
    await mkdir(pathOf(name)).catch((error: unknown) => {
      if (errnoOf(error) !== "EEXIST") throw error;
    });
    if (!(await lstat(pathOf(name))).isDirectory()) {
      throw new SpaceError("not_a_directory", `Will not write through ${root}/${name}, which is a link or a file.`);
    }
    realFolders.add(name);
  }

  async function replace(name: string, create: (draft: Buffer) => Promise<void>): Promise<void> {
    await ensureFolder(dirname(name));
    const draft = pathOf(`${dirname(name)}/.space-${randomUUID()}`);
    try {
      await create(draft);
      await rename(draft, pathOf(name));
    } finally {
      await rm(draft, { force: true });
    }
  }

  for await (const entry of entries) {
    const name = confine(entry.name);
    if (name === ".") continue;
    writtenFiles.delete(name);
    switch (entry.type) {
      case typeFlags.directory:
        await ensureFolder(name);
        folderHeaders.set(name, entry);
        break;
      case typeFlags.file:
        await replace(name, async (draft) => {
          await writeFile(draft, entry.contents, { flag: "wx", mode: 0o600 });
          await setAttributes(draft, entry);
        });
        writtenFiles.add(name);
        break;
      case typeFlags.symlink:
        await replace(name, (draft) => symlink(pathToBytes(entry.linkTarget), draft));
        break;
      case typeFlags.hardLink: {
        const original = confine(entry.linkTarget);
        if (!writtenFiles.has(original)) throw invalidArchive(`${name} is a hard link to a file that it does not hold`);
        await replace(name, (draft) => link(pathOf(original), draft));
        break;
      }
      default:
        onSkip(name);
    }
  }
  // Last, and children first, since a folder may be read-only, and writing into one changes its time.
  for (const [name, header] of [...folderHeaders].reverse()) await setAttributes(pathOf(name), header);
}

async function setAttributes(path: Buffer, { mode, modifiedSeconds }: Header): Promise<void> {
  await lutimes(path, modifiedSeconds, modifiedSeconds);
  await chmod(path, mode & 0o777);
}

/** The name in its one plain spelling. "." is the root. */
function confine(name: string): string {
  const parts = name.split("/").filter((part) => part !== "" && part !== ".");
  if (name.startsWith("/") || parts.includes("..")) throw invalidArchive(`${name} lies outside the target`);
  return parts.join("/") || ".";
}
