import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { VmmProcess } from "../vmm-process.ts";
import { FirecrackerApi } from "./api.ts";

/**
 * Whether a build of Firecracker confines itself. Only release builds for musl do, and no flag says which this is. So
 * it is started with no guest: its API thread installs its filter before it answers.
 */
export async function hasSeccompFilter(firecracker: string): Promise<boolean> {
  const directory = await mkdtemp(join(tmpdir(), "space-"));
  const socket = join(directory, "api.sock");
  const vmm = new VmmProcess(firecracker, ["--api-sock", socket]);
  const api = new FirecrackerApi(socket, vmm.exited);
  const deadline = setTimeout(() => void vmm.kill(), 30_000);
  try {
    await api.call("GET", "/version");
    const tasks = `/proc/${String(vmm.pid)}/task`;
    const counts = await Promise.all((await readdir(tasks)).map((task) => countFilters(join(tasks, task))));
    // A container's runtime may have put a filter on this process, and so on that one.
    return Math.max(...counts) > (await countFilters("/proc/self"));
  } finally {
    clearTimeout(deadline);
    await Promise.all([vmm.kill(), api.close()]);
    await rm(directory, { recursive: true, force: true });
  }
}

async function countFilters(task: string): Promise<number> {
  return Number(/^Seccomp_filters:\s*(\d+)/m.exec(await readFile(join(task, "status"), "utf8"))?.[1] ?? 0);
}
