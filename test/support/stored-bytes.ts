import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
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

/** By grep, which passes over the holes of sparse files. */
export function filesHolding(folder: string, text: string): Promise<string[]> {
  return new Promise((resolve, reject) => {
    execFile("grep", ["-rlF", text, folder], (error, stdout, stderr) => {
      const failure = stderr.replaceAll(/^.*No such file or directory\n/gm, "");
      if (failure || !existsSync(folder)) reject(error);
      else resolve(stdout.split("\n").filter(Boolean));
    });
  });
}

/** Doing it again undoes it. */
export async function flipBit(path: string): Promise<void> {
  const bytes = await readFile(path);
  bytes[bytes.length >> 1] ^= 1;
  await writeFile(path, bytes);
}
