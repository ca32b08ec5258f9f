import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Every file under a folder, largest first. Those that vanish meanwhile are left out. */
export async function filesUnder(folder: string): Promise<{ path: string; size: number }[]> {
  const files = [];
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(...(await filesUnder(path)));
    else if (entry.isFile())
      files.push(
        ...(await stat(path).then(
          ({ size }) => [{ path, size }],
          () => [],
        )),
      );
  }
  return files.sort((a, b) => b.size - a.size);
}

export async function bytesUnder(folder: string): Promise<number> {
  return (await filesUnder(folder)).reduce((sum, { size }) => sum + size, 0);
}

export async function filesHolding(folder: string, text: string): Promise<string[]> {
  const found = [];
  for (const { path } of await filesUnder(folder)) {
    if (path.includes(text) || (await readFile(path).catch(() => Buffer.alloc(0))).includes(text)) found.push(path);
  }
  return found;
}

/** Doing it again undoes it. */
export async function flipBit(path: string): Promise<void> {
  const bytes = await readFile(path);
  bytes[bytes.length >> 1] ^= 1;
  await writeFile(path, bytes);
}
