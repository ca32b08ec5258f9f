import { readFileSync } from "node:fs";
import { release } from "node:os";

function field(name: string): string {
  return new RegExp(`^${name}\\s*: (.*)$`, "m").exec(readFileSync("/proc/cpuinfo", "utf8"))?.[1] ?? "";
}

/** The CPU's model and features, and the kernel whose KVM presents them. A snapshot taken on KVM depends on all three. */
export function describeHostCpu(): string {
  return `${release()} on ${field("model name")}: ${field("flags") || field("Features")}`;
}

/** Linux derives BogoMIPS from this rate, at two to the cycle. Rounding hides the jitter from one boot to the next. */
export function hostTscKhz(): number {
  return Math.round(Number(field("bogomips")) / 2) * 1000;
}
