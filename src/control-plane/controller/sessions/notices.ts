import { sessionReasons, type Session, type SessionStatus } from "../../../resources/session.ts";
import type { Notice } from "../announce.ts";

const troubles = new Set(
  Object.entries(sessionReasons).flatMap(([reason, about]) => ("code" in about ? [reason] : [])),
);

/** The turns of a session's life, and its troubles. */
export function sessionNotices({ status }: Session, { status: before }: Session): Notice[] {
  return [forked, rewound, rolledBack, suspendFailed, moved].flatMap((noticeOf) => noticeOf(status, before) ?? []);
}

function moved({ phase, reason, message = "" }: SessionStatus, before: SessionStatus): Notice | undefined {
  if (reason === undefined || reason === before.reason) return undefined;
  if (troubles.has(reason)) return { type: "Warning", reason, message };
  return phase !== "Pending" && phase !== before.phase ? { type: "Normal", reason, message } : undefined;
}

function forked({ forkedFrom }: SessionStatus, before: SessionStatus): Notice | undefined {
  if (!forkedFrom || before.forkedFrom) return undefined;
  const point = forkedFrom.snapshot ? `at snapshot ${forkedFrom.snapshot}` : "which had no snapshot";
  return { type: "Normal", reason: "Forked", message: `It is a fork of ${forkedFrom.session}, ${point}.` };
}

function rewound({ restored }: SessionStatus, before: SessionStatus): Notice | undefined {
  if (!restored || restored.requestId === before.restored?.requestId) return undefined;
  if (restored.failure) return { type: "Warning", reason: "RewindFailed", message: restored.failure.message };
  return { type: "Normal", reason: "Rewound", message: `It went back to snapshot ${String(restored.snapshot)}.` };
}

function rolledBack(
  { rolledBack: loss, timeline, restored }: SessionStatus,
  before: SessionStatus,
): Notice | undefined {
  if (!loss || timeline === before.timeline || restored?.requestId !== before.restored?.requestId) return undefined;
  const point = loss.snapshot ? `snapshot ${loss.snapshot}` : "its template";
  const message = `It lost its VM (${loss.reason}), and carries on from ${point}. Up to ${loss.seconds} s of its work is lost.`;
  return { type: "Warning", reason: "RolledBack", message };
}

function suspendFailed({ retry, pauseFailure }: SessionStatus, before: SessionStatus): Notice | undefined {
  if (retry?.of !== "Suspend" || retry.at === before.retry?.at) return undefined;
  const message = pauseFailure?.message ?? "Its last snapshot could not be stored, so it keeps its VM for now.";
  return { type: "Warning", reason: "SuspendFailed", message };
}
