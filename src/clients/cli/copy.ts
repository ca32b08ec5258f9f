import { chmod, lstat, mkdir, stat } from "node:fs/promises";
import { basename, dirname } from "node:path/posix";
import { Readable } from "node:stream";
import { errnoOf, hasCode, SpaceError } from "../../resources/errors.ts";
import type { Files } from "../sdk/files.ts";
import { invalidArchive, typeFlags } from "./archive/header.ts";
import { pack } from "./archive/pack.ts";
import { readEntries, type Entry } from "./archive/read.ts";
import { unpack, type Entries } from "./archive/unpack.ts";
import { warn } from "./output.ts";

const onSkip = (path: string) => warn(`Skipped ${path}, which is not a file, a folder or a link.`);

/** Whether a path names a folder's contents, and has no name of its own to take along. */
const isNameless = (path: string) => ["", ".", ".."].includes(basename(path));

/** As `cp -r` decides it. The name comes from the user's own words, never from the guest. */
export function landingPath(source: string, target: string, targetIsFolder: boolean): string {
  if (isNameless(source) || !(targetIsFolder || target.endsWith("/"))) return target;
  return `${target.replace(/\/$/, "")}/${basename(source)}`;
}

export async function copyIn(files: Files, source: string, target: string, signal: AbortSignal): Promise<void> {
  await assertExists(source);
  const landing = landingPath(source, target, await isGuestFolder(files, target, signal));
  if (isNameless(source)) await copyInto(files, source, landing, undefined, signal);
  else await copyInto(files, source, dirname(landing), basename(landing), signal);
}

/** Puts `source` in a guest's folder under `name`, or with no name, puts its contents there. */
export function copyInto(files: Files, source: string, folder: string, name: string | undefined, signal: AbortSignal) {
  return files.writeArchive(folder, pack(source, { as: name, onSkip }), { signal });
}

export async function copyOut(files: Files, source: string, target: string, signal: AbortSignal): Promise<void> {
  const { type, mode, target: linkTarget = "" } = await files.stat(source, { signal });
  const existing = await stat(target).catch(() => undefined);
  const landing = landingPath(source, target, existing?.isDirectory() ?? false);
  // An archive of a link to a folder would hold that folder's contents.
  const entries = type === "symlink" ? [linkTo(linkTarget)] : readEntries(await files.readArchive(source, { signal }));
  await mkdir(dirname(landing), { recursive: true });

  if (type !== "directory") {
    await unpack(onlyOne(entries, basename(landing)), dirname(landing), onSkip);
    return;
  }
  // The user may name a link as the target, but one beneath it may be what an earlier copy from a guest left.
  if (landing !== target && (await lstat(landing).catch(() => undefined))?.isSymbolicLink()) {
    throw new SpaceError("not_a_directory", `Will not write through ${landing}, which is a link. Remove it first.`);
  }
  const isNew = (await mkdir(landing, { recursive: true })) !== undefined;
  await unpack(entries, landing, onSkip);
  if (isNew) await chmod(landing, parseInt(mode, 8) & 0o777);
}

export async function assertExists(localPath: string): Promise<void> {
  await lstat(localPath).catch((error: unknown) => {
    if (errnoOf(error) !== "ENOENT") throw error;
    throw new SpaceError("file_not_found", `There is no ${localPath} on this machine. Check the path.`);
  });
}

async function isGuestFolder(files: Files, path: string, signal: AbortSignal): Promise<boolean> {
  try {
    const { type } = await files.stat(path, { signal });
    if (type !== "symlink") return type === "directory";
    // Listing follows a link, which `stat` does not.
    await files.list(path, { signal });
    return true;
  } catch (error) {
    if (hasCode(error, "file_not_found", "not_a_directory")) return false;
    throw error;
  }
}

function linkTo(linkTarget: string): Entry {
  const contents = Readable.from([]);
  return { name: "link", type: typeFlags.symlink, mode: 0o777, size: 0, modifiedSeconds: 0, linkTarget, contents };
}

/** One file was asked for, so the guest gets to write that one name and no sibling of it. */
async function* onlyOne(entries: Entries, name: string): AsyncGenerator<Entry> {
  let count = 0;
  for await (const entry of entries) {
    if (++count > 1 || entry.type === typeFlags.directory) throw invalidArchive("it holds more than the one file");
    yield { ...entry, name };
  }
  if (count === 0) throw invalidArchive("it is empty");
}
