import { constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { measureCapacity } from "../node/host/capacity.ts";
import { installCommand, missingPackages } from "../node/host/packages.ts";
import { canAccess } from "../node/host/programs.ts";
import type { Finding } from "../resources/progress.ts";
import { formatMiB, sizeFor } from "../resources/size.ts";
import { inspectMachine, noProgress } from "./machine.ts";
import type { Settings } from "./settings.ts";
import { planSetup } from "./setup.ts";

/** What this machine offers, and how to mend what it lacks. It changes nothing. */
export async function diagnose(settings: Settings): Promise<Finding[]> {
  if (process.platform !== "linux") {
    const remedy = "Run the server on Linux, and set SPACE_URL here.";
    return [{ topic: "System", verdict: "problem", detail: `Sandboxes cannot run on ${process.platform}.`, remedy }];
  }
  return [
    await checkCapacity(settings.home),
    checkFolder("SPACE_HOME", settings.home),
    checkFolder("SPACE_CACHE", settings.cache),
    ...(await checkSetup(settings)),
    ...(await inspectMachine(settings, noProgress)).findings,
  ];
}

async function checkCapacity(home: string): Promise<Finding> {
  const { cpu, memoryMiB, diskMiB } = await measureCapacity(nearestExisting(home));
  const detail = `${cpu} CPUs, ${formatMiB(memoryMiB)} of memory, and ${formatMiB(diskMiB)} of free disk.`;
  const least = sizeFor();
  if (memoryMiB >= least.memoryMiB && diskMiB >= least.diskMiB) return { topic: "Capacity", verdict: "ok", detail };
  const remedy = `A default sandbox needs ${formatMiB(least.memoryMiB)} and ${formatMiB(least.diskMiB)}. Free some, or move SPACE_HOME.`;
  return { topic: "Capacity", verdict: "problem", detail, remedy };
}

function checkFolder(topic: string, path: string): Finding {
  if (canAccess(nearestExisting(path), constants.W_OK)) return { topic, verdict: "ok", detail: path };
  return {
    topic,
    verdict: "problem",
    detail: `This user cannot write to ${path}.`,
    remedy: `Set ${topic} to another folder.`,
  };
}

async function checkSetup(settings: Settings): Promise<Finding[]> {
  const { unbuilt, packages } = await planSetup(settings, noProgress);
  const missing = missingPackages(packages);
  return [
    missing.length === 0
      ? { topic: "Packages", verdict: "ok", detail: "All are installed." }
      : {
          topic: "Packages",
          verdict: "problem",
          detail: `Not installed: ${missing.join(", ")}.`,
          remedy: `The first \`space run\` installs them, or run \`${installCommand(missing)}\`.`,
        },
    unbuilt.length === 0
      ? { topic: "Images", verdict: "ok", detail: "All are built." }
      : {
          topic: "Images",
          verdict: "warning",
          detail: `Not built yet: ${unbuilt.map(({ name }) => name).join(", ")}.`,
          remedy: "The first `space run` builds them.",
        },
  ];
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}
