import { existsSync, readFileSync } from "node:fs";
import { mkdir, readdir, readFile, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { readMounts } from "../../../src/node/host/mounts.ts";
import { retry } from "./run.ts";

/** The cgroup v1 hierarchies, each with this process's own cgroup in it. Empty where there is only v2. */
export function v1Hierarchies(): { controllers: string; own: string }[] {
  const mounts = readMounts().filter(({ type }) => type === "cgroup");
  return [...readFileSync("/proc/self/cgroup", "utf8").matchAll(/^\d+:([^:]+):(.*)$/gm)].flatMap(
    ([, controllers, path]) => {
      const mount = mounts.find(({ options }) => options.includes(controllers.split(",")[0]));
      return mount ? { controllers, own: join(mount.path, path) } : [];
    },
  );
}

/** Where a cgroup of this name goes in each hierarchy. In v1 it stays within whatever limits this process has. */
export function cgroupPaths(name: string): string[] {
  const parents = v1Hierarchies().map(({ own }) => own);
  return (parents.length > 0 ? parents : ["/sys/fs/cgroup"]).map((parent) => join(parent, name));
}

export async function makeCgroup(path: string): Promise<void> {
  await mkdir(path);
  // A v1 cpuset starts empty, and then takes no process.
  for (const file of ["cpuset.cpus", "cpuset.mems"]) {
    const inherited = join(dirname(path), file);
    if (existsSync(inherited)) await writeFile(join(path, file), await readFile(inherited));
  }
}

/** With all beneath it. Waits for processes that have been killed to leave. */
export async function removeCgroup(path: string): Promise<void> {
  if (!existsSync(path)) return;
  for (const entry of await readdir(path, { withFileTypes: true })) {
    if (entry.isDirectory()) await removeCgroup(join(path, entry.name));
  }
  await retry(() => rmdir(path), 60);
}
