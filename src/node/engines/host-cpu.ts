import { readFileSync } from "node:fs";

function field(name: string): string {
  return new RegExp(`^${name}\\s*: (.*)$`, "m").exec(readFileSync("/proc/cpuinfo", "utf8"))?.[1] ?? "";
}

/** The model and the features of this machine's CPU. A guest on KVM sees them, so its snapshots depend on them. */
export function describeHostCpu(): string {
  return `${field("model name")}: ${field("flags") || field("Features")}`;
}

/** Linux derives BogoMIPS from this rate, at two to the cycle. Rounding hides the jitter from one boot to the next. */
export function hostTscKhz(): number {
  return Math.round(Number(field("bogomips")) / 2) * 1000;
}
