import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { findProgram, isRoot } from "../src/node/host/programs.ts";
import { run } from "../src/node/host/run.ts";

/**
 * Prints microseconds. A shell does the timing, since a spawn from this large process would count against the runtime.
 * The runtime does not get the shell's stdout, which is a socket that runsc would shut down.
 */
const stopwatch = 'began=${EPOCHREALTIME/[.,]}; "$@" >/dev/null && echo $((${EPOCHREALTIME/[.,]} - began))';

/** A container with runc's default settings that runs the host's own `true`, under runc or a runtime like it. */
export async function prepareContainer(runtime = "runc", flags: string[] = []) {
  const bundle = await mkdtemp(join(tmpdir(), "space-bench-"));
  await mkdir(join(bundle, "rootfs/usr"), { recursive: true });
  for (const folder of ["lib", "lib64"]) await symlink(`usr/${folder}`, join(bundle, "rootfs", folder));
  await run("runc", ["spec", ...(isRoot() ? [] : ["--rootless"])], { cwd: bundle });
  const config = JSON.parse(await readFile(join(bundle, "config.json"), "utf8"));
  Object.assign(config.process, { terminal: false, args: ["/usr/bin/true"] });
  config.mounts.push({ source: "/usr", destination: "/usr", options: ["rbind", "ro"] });
  await writeFile(join(bundle, "config.json"), JSON.stringify(config));
  return {
    async time(): Promise<number> {
      const command = [
        findProgram(runtime) ?? runtime,
        ...flags,
        "--root",
        join(bundle, "state"),
        "run",
        `space-bench-${process.pid}`,
      ];
      return Number(await run("bash", ["-c", stopwatch, "bash", ...command], { cwd: bundle })) / 1000;
    },
    remove: () => rm(bundle, { recursive: true }),
  };
}
