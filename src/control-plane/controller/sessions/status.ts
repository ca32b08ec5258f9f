import { timestamp, withCondition, type Condition } from "../../../resources/conditions.ts";
import type { Sandbox } from "../../../resources/sandbox.ts";
import { sessionReasons, type Session, type SessionStatus } from "../../../resources/session.ts";
import type { Holding } from "../upkeep/holdings.ts";
import { standingOf, type Standing } from "./standing.ts";

/** What a step has found or done. All else in a status is derived. */
export interface Outcome {
  set?: Partial<Omit<SessionStatus, "phase" | "reason" | "message" | "conditions" | "observedGeneration">>;
  /** The sandbox that it has made. */
  sandbox?: Sandbox;
  /** How a run has ended. A pause or a rewind that is due comes before it. */
  ending?: Standing | undefined;
  /** What kept the step from being done. Nothing comes before it. */
  obstacle?: Standing;
}

interface Surroundings {
  nowMs: number;
  sandbox: Sandbox | undefined;
  holding: Holding | undefined;
}

type Verdict = Pick<Condition, "type" | "status" | "reason" | "message">;

/** A session's next status. This is the one place that derives the phase and `Ready`. */
export function statusAfter(
  before: Session,
  outcome: Outcome,
  { nowMs, holding, ...around }: Surroundings,
): SessionStatus {
  const observedGeneration = before.metadata.generation;
  const sandbox = outcome.sandbox ?? around.sandbox;
  const status = { ...before.status, ...learntFrom(sandbox, before.status, nowMs), ...outcome.set };
  if (before.spec.state !== "Paused" || !status.sandbox) status.pauseFailure = undefined;

  const session = { ...before, status };
  const { reason, message } = outcome.obstacle ?? standingOf(session, sandbox, outcome.ending);
  const { phase } = sessionReasons[reason];
  const verdicts: Verdict[] = [
    { type: "Ready", status: phase === "Running" ? "True" : "False", reason, message },
    durability(status.sandbox && sandbox),
    historyOf(session, holding),
  ];
  const conditions = verdicts.reduce(
    (all, verdict) => withCondition(all, { ...verdict, observedGeneration }, nowMs),
    status.conditions,
  );
  return { ...status, phase, reason, message, conditions, observedGeneration };
}

function learntFrom(sandbox: Sandbox | undefined, status: SessionStatus, nowMs: number): Outcome["set"] {
  if (!sandbox?.status.placement) return {};
  const { placement, size, phase } = sandbox.status;
  // One that became ready only after it was withdrawn has taken no call, so its end is no loss.
  const isReady = phase === "Running" && !sandbox.metadata.deletionTimestamp;
  const runningSince = status.runningSince ?? (isReady ? timestamp(nowMs) : undefined);
  return { placement, size, runningSince };
}

function durability(sandbox: Sandbox | undefined): Verdict {
  const type = "Durable";
  const failure = sandbox?.status.snapshotFailure;
  if (!failure)
    return { type, status: "True", reason: "SnapshotsStored", message: "No snapshot is waiting to be stored." };
  const message = `No snapshot has been stored since ${failure.since}. ${failure.message}`;
  return { type, status: "False", reason: "SnapshotsFailing", message };
}

/** A tenant that was trimmed is just within its quota, so the verdict stands until it is well within it. */
const roomyShare = 0.8;

function historyOf({ metadata, status }: Session, holding: Holding | undefined): Verdict {
  const type = "HistoryKept";
  const kept = { type, status: "True", reason: "WithinQuota", message: "No quota is cutting its history." } as const;
  const before = status.conditions.find((each) => each.type === type) ?? kept;
  if (!holding) return before;

  const { storedBytes, quotaBytes = Infinity, trimmed } = holding;
  const remedy = "Delete a session or a labelled snapshot, or have the quota raised.";
  if (storedBytes > quotaBytes) {
    const message = `The tenant is over its quota on storedBytes, so only labelled and newest snapshots are kept. ${remedy}`;
    return { type, status: "False", reason: "OverQuota", message };
  }
  if (trimmed.get(metadata.uid)) {
    const message = `Its oldest snapshots were removed early, to keep the tenant within its quota on storedBytes. ${remedy}`;
    return { type, status: "False", reason: "HistoryTrimmed", message };
  }
  return before.reason === "HistoryTrimmed" && storedBytes > roomyShare * quotaBytes ? before : kept;
}
