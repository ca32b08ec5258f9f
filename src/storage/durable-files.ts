import { open } from "node:fs/promises";
import { errnoOf } from "../resources/errors.ts";

/** Makes a private file whose contents outlive a power cut. Its name does so only after `syncFolder`. */
export async function writeNewFile(path: string, contents: Uint8Array | string): Promise<void> {
  const file = await open(path, "wx", 0o600);
  try {
    await file.writeFile(contents);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** A folder that is gone has nothing left to keep. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r").catch(ifMissing);
  try {
    await folder?.sync();
  } finally {
    await folder?.close();
  }
}

/** For `catch`, where a file's absence is no failure. */
export function ifMissing(error: unknown): undefined {
  if (errnoOf(error) === "ENOENT") return undefined;
  throw error;
}
