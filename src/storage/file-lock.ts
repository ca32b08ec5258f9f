import { spawn } from "node:child_process";
import { once } from "node:events";
import { open } from "node:fs/promises";

export interface FileLock {
  release(): Promise<void>;
}

const heldElsewhere = 75;

/** An exclusive lock that the kernel lifts if this process dies. Without `wait`, undefined if another holds it. */
export async function lockFile(path: string, options: { wait: true }): Promise<FileLock>;
export async function lockFile(path: string, options: { wait: boolean }): Promise<FileLock | undefined>;
export async function lockFile(path: string, { wait }: { wait: boolean }): Promise<FileLock | undefined> {
  const file = await open(path, "a");
  try {
    // Node has no flock. The lock belongs to the open file, so it outlives the child that takes it.
    const flags = wait ? [] : ["--nonblock", `--conflict-exit-code=${heldElsewhere}`];
    const child = spawn("flock", [...flags, "3"], { stdio: ["ignore", "ignore", "ignore", file.fd] });
    await once(child, "exit");
    if (child.exitCode === 0) return { release: () => file.close() };
    if (child.exitCode !== heldElsewhere) throw new Error(`flock ended with ${child.exitCode ?? child.signalCode}`);
  } catch (cause) {
    await file.close();
    throw new Error(`Could not lock ${path}.`, { cause });
  }
  await file.close();
  return undefined;
}
