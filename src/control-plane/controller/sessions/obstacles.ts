import { hasCode, SpaceError, toError, type ErrorCode } from "../../../resources/errors.ts";
import type { Session, SessionReason } from "../../../resources/session.ts";
import { nextRun } from "./binding.ts";
import type { Outcome } from "./status.ts";

/** A session waits for these to pass. */
const waits: Partial<Record<ErrorCode, SessionReason>> = {
  key_revoked: "KeyRevoked",
  key_unavailable: "KeyUnavailable",
};
/** No wait mends these. */
const failures: Partial<Record<ErrorCode, SessionReason>> = {
  snapshot_not_found: "SnapshotNotFound",
  snapshot_corrupt: "SnapshotCorrupt",
};

/** What an error in a step means for the session. */
export function obstacleOf(session: Session, error: unknown): Outcome {
  const code = error instanceof SpaceError ? error.code : "internal";
  const { message } = toError(error);
  const failure = failures[code];
  // It uses the run up, so that the wake annotation has a new value to ask for the next try with.
  if (failure) return { set: { run: nextRun(session) }, obstacle: { reason: failure, message } };

  const reason = waits[code] ?? "StorageUnavailable";
  // A message that differed at each try would be written each time, and its echo would bring the next try at once.
  const standing = session.status.reason === reason ? session.status.message : undefined;
  return { obstacle: { reason, message: standing ?? message } };
}

export function isAboutKey(error: unknown): boolean {
  return hasCode(error, "key_revoked", "key_unavailable");
}

export function isAboutSnapshot(error: unknown): error is SpaceError {
  return hasCode(error, "snapshot_not_found", "snapshot_corrupt");
}
