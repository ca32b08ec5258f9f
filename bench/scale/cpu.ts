import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const msPerTick = 10;

/** Of the whole machine, so that processes which have ended count too. */
function busyMs(): number {
  const [user, nice, system, , , irq, softirq] = readFileSync("/proc/stat", "utf8")
    .split(/\s+/, 8)
    .slice(1)
    .map(Number);
  return (user + nice + system + irq + softirq) * msPerTick;
}

/** The CPU time that the machine spends while `work` runs. */
export async function cpuMsOf(work: () => Promise<unknown>): Promise<number> {
  const before = busyMs();
  await work();
  return busyMs() - before;
}

/** Waits out the work that a controller does when it starts, for a minute at most. */
export async function untilQuiet(): Promise<void> {
  const windowMs = 2000;
  for (let tries = 0; tries < 30; tries++) if ((await cpuMsOf(() => sleep(windowMs))) < windowMs / 5) return;
}
