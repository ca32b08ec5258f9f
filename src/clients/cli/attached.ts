import type { Processes } from "../sdk/processes.ts";
import { endProcess, newProcessId } from "./foreground.ts";
import { Interrupted, interruptibly } from "./interruption.ts";

/** Runs a process in a guest that outlives this command. If the command ends early, the process ends with it. */
export function withAttachedProcess(
  processes: Processes,
  run: (id: string, signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const id = newProcessId();
  return interruptibly(async (signal) => {
    try {
      return await run(id, signal);
    } catch (error) {
      await endProcess(processes, id, error instanceof Interrupted ? error.signal : "SIGHUP");
      throw error;
    }
  });
}
