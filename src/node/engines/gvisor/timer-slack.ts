import { readdirSync, readFileSync, writeFileSync } from "node:fs";

/**
 * Sets how late the timers of gVisor's kernel may fire, in the jail that `jailPid` started. It only saves CPU, so
 * it passes over a thread that has ended, or a host that forbids it.
 */
export function setTimerSlack(jailPid: number, nanoseconds: number): void {
  // runsc detaches its kernel, which falls to the jail's init.
  const kernel = childrenOf(jailPid)
    .flatMap(childrenOf)
    .find((pid) => attempt(() => readFileSync(`/proc/${pid}/cmdline`, "latin1"))?.startsWith("runsc-sandbox\0"));
  if (kernel === undefined) return;
  for (const thread of attempt(() => readdirSync(`/proc/${kernel}/task`)) ?? []) {
    attempt(() => writeFileSync(`/proc/${thread}/timerslack_ns`, String(nanoseconds)));
  }
}

function childrenOf(pid: number): number[] {
  const list = attempt(() => readFileSync(`/proc/${pid}/task/${pid}/children`, "latin1"));
  return list?.match(/\d+/g)?.map(Number) ?? [];
}

function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
