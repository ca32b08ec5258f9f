import { existsSync, readFileSync } from "node:fs";
import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf } from "../../resources/errors.ts";
import type { Size } from "../../resources/size.ts";
import type { Mount } from "../host/mounts.ts";

/** Each VM's cgroup is a child of this one, at the top of each hierarchy. */
export const parentCgroup = "space";

const controllers = ["cpu", "memory", "pids"];
const periodMicroseconds = 100_000;

/** What a VMM may use beyond its guest, for its devices, the page cache of its files, and the tables that map the guest. */
const overhead = { cpu: 0.25, memoryMiB: 128, pageTableShare: 1 / 128, threads: 32 };

/** The host's cgroup hierarchies that can limit a VM's CPU, memory and threads. */
export class Cgroups {
  /** Undefined if neither version has all three controllers. */
  static find(mounts: Mount[]): Cgroups | undefined {
    const v1 = controllers.flatMap(
      (name) => mounts.find(({ type, options }) => type === "cgroup" && options.includes(name))?.path ?? [],
    );
    if (v1.length === controllers.length) return new Cgroups(1, [...new Set(v1)]);
    const v2 = mounts.find(({ type }) => type === "cgroup2");
    const offered = v2 ? readFileSync(join(v2.path, "cgroup.controllers"), "utf8").split(/\s/) : [];
    return v2 && controllers.every((name) => offered.includes(name)) ? new Cgroups(2, [v2.path]) : undefined;
  }

  private constructor(
    readonly version: 1 | 2,
    private readonly roots: string[],
  ) {}

  /** Values by the names of their files. */
  limitsFor({ cpu, memoryMiB }: Size): Record<string, string> {
    const quota = (cpu + overhead.cpu) * periodMicroseconds;
    const memory = String((memoryMiB * (1 + overhead.pageTableShare) + overhead.memoryMiB) * 1024 * 1024);
    const pids = { "pids.max": String(cpu + overhead.threads) };
    return this.version === 2
      ? { "cpu.max": `${quota} ${periodMicroseconds}`, "memory.max": memory, ...pids }
      : {
          "cpu.cfs_period_us": String(periodMicroseconds),
          "cpu.cfs_quota_us": String(quota),
          "memory.limit_in_bytes": memory,
          ...pids,
        };
  }

  /** Those that exist. */
  pathsOf(id: string): string[] {
    return this.roots.map((root) => join(root, parentCgroup, id)).filter((path) => existsSync(path));
  }

  /** Waits for processes that have been killed to leave. */
  async remove(id: string): Promise<void> {
    for (let tries = 1; this.pathsOf(id).length > 0; tries++) {
      try {
        await Promise.all(this.pathsOf(id).map((path) => rmdir(path)));
      } catch (error) {
        if (!["EBUSY", "ENOENT"].includes(errnoOf(error) ?? "") || tries === 500) throw error;
        await sleep(20);
      }
    }
  }
}
