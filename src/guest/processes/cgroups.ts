import { closeSync, mkdirSync, openSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";

const root = "/sys/fs/cgroup/commands";

/** Kept from commands, for the daemon and the kernel. */
const reservedMemoryBytes = 64 * 1024 * 1024;
/** Twice what a shell costs, so that a fork bomb runs out of processes first. Out of memory, the whole guest thrashes. */
const bytesPerThread = 512 * 1024;
const mostThreads = 16_384;
const mostSpare = 4;

interface Group {
  path: string;
  procs: number;
  /** How many of its processes had been killed for memory when it was last looked at. */
  oomKills: number;
}

/** One command and all that it starts. `setsid` and double forks do not leave it. */
export interface ProcessTree {
  readonly procs: number;
  /** Does nothing once the tree has emptied. */
  kill(): void;
  /** Called when the command has exited. Returns whether memory ran out while it ran. */
  settle(): boolean;
}

/** Gives each command a cgroup, under one that keeps them all from starving the daemon. Empty ones are used again. */
export class Cgroups {
  private readonly spare: Group[] = [];
  /** The groups of commands that have exited, each with the function that ends its lease. */
  private readonly settled = new Map<Group, () => void>();
  private made = 0;

  constructor(memoryBytes: number) {
    const allowedBytes = memoryBytes - reservedMemoryBytes;
    mkdirSync(root);
    writeFileSync(`${root}/memory.max`, String(allowedBytes));
    writeFileSync(`${root}/pids.max`, String(Math.min(Math.floor(allowedBytes / bytesPerThread), mostThreads)));
    writeFileSync(`${root}/cgroup.subtree_control`, "+memory");
  }

  take(): ProcessTree {
    const group = this.spare.pop() ?? this.make();
    let leased = true;
    return {
      procs: group.procs,
      kill() {
        if (leased) writeFileSync(`${group.path}/cgroup.kill`, "1");
      },
      settle: () => {
        const before = group.oomKills;
        group.oomKills = counter(group, "memory.events", "oom_kill");
        // Tidying can wait until the reply has left.
        setTimeout(() => this.release(group, () => (leased = false)), 20);
        return group.oomKills > before;
      },
    };
  }

  private make(): Group {
    const path = `${root}/${++this.made}`;
    mkdirSync(path);
    return { path, procs: openSync(`${path}/cgroup.procs`, "w"), oomKills: 0 };
  }

  /** Children may outlive their command. Each release looks again at the group that has waited longest for them. */
  private release(group: Group, endLease: () => void): void {
    const [oldest] = this.settled;
    if (oldest) this.recycle(...oldest);
    this.recycle(group, endLease);
  }

  private recycle(group: Group, endLease: () => void): void {
    this.settled.delete(group);
    if (counter(group, "cgroup.events", "populated") > 0) {
      this.settled.set(group, endLease);
      return;
    }
    endLease();
    if (this.spare.length < mostSpare) {
      this.spare.push({ ...group, oomKills: counter(group, "memory.events", "oom_kill") });
    } else {
      closeSync(group.procs);
      rmdirSync(group.path);
    }
  }
}

function counter({ path }: Group, file: string, name: string): number {
  const text = readFileSync(`${path}/${file}`, "utf8");
  return parseInt(text.slice(text.indexOf(`${name} `) + name.length), 10);
}
