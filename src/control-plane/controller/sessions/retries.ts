import type { Session, SessionStatus } from "../../../resources/session.ts";

type Retry = NonNullable<SessionStatus["retry"]>;

/** By failures in a row. One loss is mended at once, but a guest is frozen during each try of a suspension. */
const waitsSeconds = { Start: [0, 1, 5, 15, 60, 300], Restore: [5, 15, 60, 300], Suspend: [10, 30, 60, 300] };
/** A try that has needed no successor for this long has worked. */
const calmMs = 10 * 60_000;

/** It lies in status, so that a new leader keeps to it and a user can see it. */
export function afterFailure(
  { metadata: { generation }, status: { retry } }: Session,
  of: Retry["of"],
  nowMs: number,
): Retry {
  const isStreak = retry?.of === of && nowMs - Date.parse(retry.at) < calmMs;
  const failures = isStreak ? retry.failures + 1 : 1;
  const waitSeconds = waitsSeconds[of].slice(0, failures).at(-1) ?? 0;
  return { of, failures, generation, at: new Date(nowMs + waitSeconds * 1000).toISOString() };
}

/** A start from a snapshot may have met a passing outage, with nobody there to ask again. It gets a few more tries. */
export function afterFailedRestore(session: Session, nowMs: number): Retry | undefined {
  const retry = afterFailure(session, "Restore", nowMs);
  return retry.failures <= waitsSeconds.Restore.length ? retry : undefined;
}

export function isRestoreDue(session: Session, nowMs: number): boolean {
  const { reason, retry } = session.status;
  return reason === "StartFailed" && retry?.of === "Restore" && !isWaitingFor("Restore", session, nowMs);
}

/** When the wait is over. A change of the spec ends it. */
export function retryAtMs({ metadata, status: { retry } }: Session): number | undefined {
  return retry?.generation === metadata.generation ? Date.parse(retry.at) : undefined;
}

export function isWaitingFor(of: Retry["of"], session: Session, nowMs: number): boolean {
  return session.status.retry?.of === of && nowMs < (retryAtMs(session) ?? 0);
}
