import { spawn } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { mkdir, open, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeCgroup, removeCgroup } from "./cgroups.ts";
import { clusterFolder } from "./layout.ts";
import { retry } from "./run.ts";

interface Boot {
  /** Makes the namespaces, and runs a script in them that ends with `stay` of machine.sh. */
  command: string[];
  env: Record<string, string>;
  cgroups?: string[];
}

const enterCgroups = 'for path in $CGROUPS; do echo 0 > "$path/cgroup.procs"; done; exec "$@"';

/** The control plane or a node: one tree of processes in namespaces of its own. All its state is in its folder. */
export class Machine {
  readonly folder: string;

  constructor(readonly name: string) {
    this.folder = join(clusterFolder, name);
  }

  /** That of its PID 1, as the host sees it. Undefined unless it is up. */
  get pid(): number | undefined {
    try {
      const pid = Number(readFileSync(join(this.folder, "pid"), "utf8"));
      // The number may since have gone to another process.
      return readlinkSync(`/proc/${pid}/cwd`) === this.folder ? pid : undefined;
    } catch {
      return undefined;
    }
  }

  /** The command that runs `command` in some of its namespaces. */
  enter(namespaces: ("net" | "mount" | "pid")[], command: string[]): string[] {
    const { pid } = this;
    if (pid === undefined) throw new Error(`${this.name} is not running.`);
    return ["nsenter", `--target=${pid}`, ...namespaces.map((each) => `--${each}`), ...command];
  }

  async write(files: Record<string, string | object>): Promise<void> {
    for (const [name, content] of Object.entries(files)) {
      const path = join(this.folder, name);
      await mkdir(join(path, ".."), { recursive: true });
      await writeFile(path, typeof content === "string" ? content : JSON.stringify(content, null, 2));
    }
  }

  async boot({ command, env, cgroups = [] }: Boot): Promise<void> {
    await this.kill();
    await this.write({ cgroups: cgroups.join("\n") });
    await Promise.all(cgroups.map(makeCgroup));
    const log = await open(join(this.folder, "boot.log"), "w");
    const child = spawn("sh", ["-ec", enterCgroups, "sh", ...command], {
      cwd: this.folder,
      env: { ...env, CGROUPS: cgroups.join(" ") },
      stdio: ["ignore", log.fd, log.fd],
      detached: true,
    });
    child.unref();
    await log.close();
    const failure = `${this.name} did not start. Its logs are in ${this.folder}.`;
    await retry(async () => {
      if (this.pid === undefined && child.exitCode === null) throw new Error(failure);
    }).catch(() => child.kill("SIGKILL"));
    if (this.pid === undefined) throw new Error(`${failure}\n${await readFile(join(this.folder, "boot.log"))}`);
  }

  /** As a power cut would. The kernel ends every process of a PID namespace with its first. Safe to call twice. */
  async kill(): Promise<void> {
    const { pid } = this;
    if (pid !== undefined) process.kill(pid, "SIGKILL");
    await retry(async () => {
      if (pid !== undefined && existsSync(`/proc/${pid}`)) throw new Error(`${this.name} is still running.`);
    });
    const cgroups = await readFile(join(this.folder, "cgroups"), "utf8").catch(() => "");
    await Promise.all(cgroups.split("\n").filter(Boolean).map(removeCgroup));
    await rm(join(this.folder, "pid"), { force: true });
  }
}
