import { timestamp } from "../../../resources/conditions.ts";
import type { Sandbox } from "../../../resources/sandbox.ts";
import type { Session, SessionStatus } from "../../../resources/session.ts";
import type { SnapshotInfo } from "../../../resources/snapshot.ts";
import type { World } from "../world.ts";
import { nextRun, refOf } from "./binding.ts";
import { isAboutSnapshot } from "./obstacles.ts";
import { afterFailedRestore, afterFailure } from "./retries.ts";
import { moving } from "./standing.ts";
import type { Outcome } from "./status.ts";

const closed = { sandbox: undefined, suspend: undefined, runningSince: undefined };

/** Only a VM that ran ends for these, though the controller may not have seen it run. */
const crashes = new Set(["VmCrashed", "VmUnresponsive", "OutOfMemory", "NodeRestarted"]);

/** Takes the outcome of a sandbox that has ended, or is gone, into its session's status. */
export async function closeRun(
  { repository, clock }: World,
  session: Session,
  sandbox: Sandbox | undefined,
): Promise<Outcome> {
  if (sandbox?.status.phase === "Succeeded") return afterSuspension(session, sandbox, clock.now());

  // The VM may live on, on a node that is cut off. It must store nothing more, even if no run follows for a week.
  const ref = refOf(session);
  await repository.claim(ref, nextRun(session));
  const hadRun = session.status.runningSince !== undefined || crashes.has(sandbox?.status.reason ?? "");
  if (!hadRun) return afterFalseStart(session, sandbox, clock.now());

  const newest = await repository.newest(ref).catch((error: unknown) => {
    // The next start reports it, in a state that a rewind can mend.
    if (!isAboutSnapshot(error)) throw error;
    return undefined;
  });
  const nowMs = clock.now();
  const rolledBack = rollbackOf(session, sandbox, newest?.info, nowMs);
  const timeline = (session.status.timeline ?? 1) + 1;
  return { set: { ...closed, rolledBack, timeline, retry: afterFailure(session, "Start", nowMs) }, ending: moving };
}

function afterSuspension(session: Session, { status: { reason, message = "" } }: Sandbox, nowMs: number): Outcome {
  const { suspend, runningSince } = session.status;
  const saved = { ...closed, ...(runningSince && { hasHistory: true }) };
  if (reason === "Slept" && !suspend) {
    return {
      set: { ...saved, retry: undefined },
      ending: { reason, message: "It has no VM. The next call wakes it." },
    };
  }
  // A node that hands every sandbox straight back must not be given them without pause.
  const retry = runningSince || suspend ? undefined : afterFailure(session, "Start", nowMs);
  return { set: { ...saved, retry }, ending: reason === "Sealed" ? { reason: "KeyRevoked", message } : moving };
}

function afterFalseStart(session: Session, sandbox: Sandbox | undefined, nowMs: number): Outcome {
  const { reason, message = "" } = sandbox?.status ?? {};
  if (reason === "StartFailed" || reason === "SnapshotIncompatible" || reason === "SnapshotCorrupt") {
    const mayPass = reason === "StartFailed" && sandbox?.spec.session?.resumes !== undefined;
    return {
      set: { ...closed, retry: mayPass ? afterFailedRestore(session, nowMs) : undefined },
      ending: { reason, message },
    };
  }
  // With `suspend` set, it is the controller that withdrew it.
  return { set: { ...closed, retry: session.status.suspend ? undefined : afterFailure(session, "Start", nowMs) } };
}

function rollbackOf(
  { status }: Session,
  sandbox: Sandbox | undefined,
  newest: SnapshotInfo | undefined,
  nowMs: number,
): SessionStatus["rolledBack"] {
  const failed = status.runningSince && sandbox?.status.conditions.find(({ type }) => type === "Ready");
  const lostMs = failed ? Date.parse(failed.lastTransitionTime) : nowMs;
  // The time that it spent paused before this run is no part of its life.
  const began = status.runningSince ?? sandbox?.metadata.creationTimestamp;
  const keptUntilMs = Math.max(...[began, newest?.createdAt].map((time) => (time ? Date.parse(time) : 0)));
  return {
    reason: sandbox?.status.reason ?? "SandboxDeleted",
    lostAt: timestamp(lostMs),
    snapshot: newest?.id,
    seconds: Math.max(Math.ceil((lostMs - keptUntilMs) / 1000), 0),
  };
}
