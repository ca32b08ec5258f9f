import { statfs } from "node:fs/promises";
import { availableParallelism, totalmem } from "node:os";
import type { Size } from "../../resources/size.ts";

const mebibyte = 1024 * 1024;

/** What this machine, or the container around this process, can give to VMs whose disks are in `directory`. */
export async function measureCapacity(directory: string): Promise<Size> {
  const { bavail, bsize } = await statfs(directory);
  return {
    cpu: availableParallelism(),
    memoryMiB: Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / mebibyte),
    diskMiB: Math.floor((bavail * bsize) / mebibyte),
  };
}

/** As Kubernetes names it. */
export const architecture = process.arch === "x64" ? "amd64" : process.arch;
