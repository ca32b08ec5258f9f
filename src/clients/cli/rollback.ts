import type { SessionReply } from "../../resources/rest-sessions.ts";
import { formatDuration } from "./duration.ts";
import { warn } from "./output.ts";

/** After this, a command that merely uses a session no longer speaks of its rollback. `ls` and `resume` still do. */
export const newsMs = 24 * 3600_000;

/** Says that a session has lost work, if it has within that time. */
export function warnOfRollback({ name, rolledBack }: SessionReply, withinMs = Infinity): void {
  if (!rolledBack) return;
  const { reason, lostAt, snapshot, seconds } = rolledBack;
  if (Date.now() - Date.parse(lostAt) > withinMs) return;
  const where = snapshot === undefined ? "its template" : `the snapshot ${snapshot}`;
  // It is only a bound: a server that was killed learns of the loss at its next start, which may be days later.
  const lost = formatDuration(seconds, Math.ceil);
  warn(`The session ${name} had lost its VM by ${lostAt} (${reason}), and rolled back at most ${lost}, to ${where}.`);
}
