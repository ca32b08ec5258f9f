import { hasCode } from "../../resources/errors.ts";
import type { GuestClient } from "../sdk/guest-client.ts";
import { endProcess, newProcessId } from "./foreground.ts";
import { Interrupted, interruptibly } from "./interruption.ts";

const vmChanges = ["session_paused", "session_rewound", "link_reset", "sandbox_lost", "key_revoked"] as const;

/** Runs a process in a guest that outlives this command. If the command ends early, the process ends with it. */
export function withAttachedProcess(
  { processes, kind }: GuestClient,
  run: (id: string, signal: AbortSignal) => Promise<number>,
): Promise<number> {
  const id = newProcessId();
  return interruptibly(async (signal) => {
    try {
      return await run(id, signal);
    } catch (error) {
      // The session's next VM has the process again. Ending it there would destroy what the snapshot has just saved.
      if (kind === "session" && hasCode(error, ...vmChanges)) throw error;
      await endProcess(processes, id, error instanceof Interrupted ? error.signal : "SIGHUP");
      throw error;
    }
  });
}
