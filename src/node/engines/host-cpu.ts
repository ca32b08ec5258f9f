import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { release } from "node:os";

function field(name: string): string {
  return new RegExp(`^${name}\\s*: (.*)$`, "m").exec(readFileSync("/proc/cpuinfo", "utf8"))?.[1] ?? "";
}

/** What KVM shows a guest of the host's CPU. */
export interface HostCpu {
  model: string;
  /** A digest of the model and its features. A guest cannot move to a CPU that lacks one that it has seen. */
  features: string;
  kernel: string;
}

export function describeHostCpu(): HostCpu {
  const model = field("model name");
  const digest = createHash("sha256").update(`${model}: ${field("flags") || field("Features")}`);
  return { model, features: digest.digest("hex").slice(0, 12), kernel: release() };
}

/** Linux derives BogoMIPS from this rate, at two to the cycle. Rounding hides the jitter from one boot to the next. */
export function hostTscKhz(): number {
  return Math.round(Number(field("bogomips")) / 2) * 1000;
}
