import type { SessionReply } from "../../resources/rest-sessions.ts";
import { formatDuration } from "./duration.ts";
import { warn } from "./output.ts";

/** Says that a session has lost work, if it has within that time. */
export function warnOfRollback({ name, rolledBack }: SessionReply, withinMs = Infinity): void {
  if (!rolledBack) return;
  const { reason, lostAt, snapshot, seconds } = rolledBack;
  if (Date.now() - Date.parse(lostAt) > withinMs) return;
  const where = snapshot === undefined ? "its template" : `the snapshot ${snapshot}`;
  // Rounded down, "up to" would understate the loss.
  const lost = seconds < 120 ? `up to ${seconds}s` : `about ${formatDuration(seconds)}`;
  warn(`The session ${name} lost its VM at ${lostAt} (${reason}), and rolled back ${lost}, to ${where}.`);
}
