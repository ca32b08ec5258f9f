import { constants, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import { toError } from "../../../resources/errors.ts";
import type { Finding } from "../../../resources/progress.ts";
import { mountOf } from "../../host/mounts.ts";
import { canAccess, findProgram } from "../../host/programs.ts";
import { run } from "../../host/run.ts";
import type { Detection, Host } from "../detection.ts";
import { describeHostCpu } from "../host-cpu.ts";
import { firecrackerJailer } from "./jailer.ts";
import type { DriveLimits } from "./requests.ts";

export interface FirecrackerSettings {
  /** The binary. If undefined, it is looked for in `searchPath`. Its jailer is beside it, or there too. */
  path: string | undefined;
  searchPath: string[];
  driveLimits: DriveLimits;
}

const supported = /^1\.(1[6-9]|[2-9]\d)\./;
const install =
  "Install firecracker and jailer from an official release, 1.16 or later, on PATH, or set SPACE_FIRECRACKER.";

function warning(detail: string, remedy: string): Finding {
  return { topic: "Firecracker", verdict: "warning", detail, remedy };
}

/** Finds out whether Firecracker can run here, and names everything that stands in its way. */
export async function detectFirecracker(host: Host, settings: FirecrackerSettings): Promise<Detection> {
  const programs = await findPrograms(settings);
  if ("verdict" in programs) return { findings: [programs] };

  // The HTTP client is slow to load, and most machines that start a server on demand have no Firecracker.
  const [{ FirecrackerEngine }, { hasSeccompFilter }] = await Promise.all([
    import("./firecracker-engine.ts"),
    import("./seccomp.ts"),
  ]);
  const { version } = programs;
  const obstacles = findObstacles(host);
  const cautions: Finding[] = [];
  try {
    if (!(await hasSeccompFilter(programs.firecracker))) {
      const detail = "This build has no seccomp filter, so a guest that broke into its VMM could make any system call.";
      cautions.push(
        warning(detail, "In production, use an official release. Only musl release builds have the filter."),
      );
    }
  } catch (error) {
    obstacles.push(warning(`It does not start. ${toError(error).message}`, install));
  }
  if (obstacles.length > 0 || !host.cgroups) return { findings: [...obstacles, ...cautions] };

  const jailer = firecrackerJailer(programs, host.cgroups);
  const snapshotVersion = (await snapshotVersionOf(programs.firecracker)) ?? version;
  const { driveLimits } = settings;
  const setup = { version, snapshotVersion, jailer, hostCpu: describeHostCpu(), driveLimits, tools: host.tools };
  const detail = `${version} gives Hardware isolation, with cgroup v${host.cgroups.version} limits.`;
  return {
    engine: new FirecrackerEngine(setup, host.workspaces),
    findings: [{ topic: "Firecracker", verdict: "ok", detail }, ...cautions],
  };
}

/** The binaries and their version, or what is wrong with them. */
export async function findPrograms({ path, searchPath }: FirecrackerSettings) {
  const found = path ?? findProgram("firecracker", searchPath);
  if (found === undefined) return warning("There is no firecracker on PATH.", install);
  if (!canAccess(found, constants.X_OK)) return warning(`${found} is missing, or is not executable.`, install);

  // The jailer names its directories after the file itself, and not after a link to it.
  const firecracker = realpathSync(found);
  const jailer =
    findProgram(basename(firecracker).replace(/.*firecracker|.*/, "jailer"), [dirname(firecracker)]) ??
    findProgram("jailer", [dirname(found), ...searchPath]);
  if (jailer === undefined) return warning(`There is no jailer beside ${found}, or on PATH.`, install);

  const [version, jailerVersion] = await Promise.all([versionOf(firecracker), versionOf(jailer)]);
  if (!supported.test(version)) return warning(`The version of ${found} is ${version}.`, install);
  if (jailerVersion !== version) return warning(`It is ${version}, but ${jailer} is ${jailerVersion}.`, install);
  return { firecracker, jailer, version };
}

async function versionOf(program: string): Promise<string> {
  const output = await run(program, ["--version"]).then(String, () => "");
  return / v(\d+\.\d+\.\d+)/.exec(output)?.[1] ?? "unknown";
}

async function snapshotVersionOf(firecracker: string): Promise<string | undefined> {
  return /^v(\d+)\./m.exec(await run(firecracker, ["--snapshot-version"]).then(String, () => ""))?.[1];
}

function findObstacles({ hasKvm, isRoot, cgroups, mounts, workspaces }: Host): Finding[] {
  const barred = mountOf(workspaces.root, mounts)?.options.filter((option) => /^no(dev|exec)$/.test(option)) ?? [];
  return [
    !hasKvm && warning("It cannot run without KVM.", "See what is said of KVM."),
    !isRoot &&
      warning("Its jailer needs root.", "Run `space serve` as root. Each VM then runs under a uid of its own."),
    !cgroups &&
      warning("The cpu, memory and pids cgroup controllers are not all there.", "Mount them under /sys/fs/cgroup."),
    barred.length > 0 &&
      warning(
        `A jail cannot work in ${workspaces.root}, which is mounted ${barred.join(" and ")}.`,
        "Move SPACE_HOME.",
      ),
  ].filter((finding) => finding !== false);
}
