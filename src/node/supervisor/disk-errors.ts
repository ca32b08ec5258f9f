import { hasCode, SpaceError, toError } from "../../resources/errors.ts";

/** Programs and VMMs report a full disk only in words. */
const fullDisk = /no space left on device|quota exceeded/i;

/** Gives a failure of the node's own files its code. One that has a meaning already keeps it. */
export function asSnapshotError(cause: unknown): SpaceError {
  const { message } = toError(cause);
  const isVague = !(cause instanceof SpaceError) || ["setup_failed", "start_failed", "internal"].includes(cause.code);
  if (!isVague) return cause;
  if (fullDisk.test(message)) {
    return new SpaceError("storage_full", "The node's disk is full. Free some space in its SPACE_HOME.", { cause });
  }
  if (hasCode(cause, "start_failed")) return cause;
  return new SpaceError("snapshot_failed", `The node could not handle the snapshot. ${message}`, { cause });
}
