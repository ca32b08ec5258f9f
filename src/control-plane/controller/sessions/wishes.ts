import { expiresAtMs } from "../../../resources/sandbox.ts";
import { expiredAnnotation, wakeAnnotation, type Session } from "../../../resources/session.ts";

// What a session's spec asks for that its status has not answered yet.

export function isForkDue({ spec, status }: Session): boolean {
  return spec.from !== undefined && status.forkedFrom === undefined;
}

export function isRewindDue({ spec, status }: Session): boolean {
  const isAsked = spec.restore !== undefined && spec.restore.requestId !== status.restored?.requestId;
  return isAsked || status.rewinding !== undefined;
}

/** Whether it sleeps or has failed, and nothing has called it back. */
export function isDormant({ metadata, status }: Session): boolean {
  if (status.phase !== "Idle" && status.phase !== "Failed") return false;
  const isCalled = metadata.annotations?.[wakeAnnotation] === String(status.run);
  // A pause and a resume that followed it closely show only as two generations gone by.
  const mayHaveBeenResumed = metadata.generation - (status.observedGeneration ?? 0) > 1;
  return !isCalled && !mayHaveBeenResumed;
}

/** When its `onExpiry` is to happen, unless it has. */
export function deadlineMs(session: Session): number | undefined {
  const { metadata, spec } = session;
  const isSpent = spec.onExpiry === "Pause" && metadata.annotations?.[expiredAnnotation] === String(spec.ttlSeconds);
  return isSpent ? undefined : expiresAtMs(session);
}
