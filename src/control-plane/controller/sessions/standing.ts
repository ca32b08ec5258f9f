import { hasEnded, type Sandbox } from "../../../resources/sandbox.ts";
import { sessionReasons, type Session, type SessionReason } from "../../../resources/session.ts";
import { isDormant, isForkDue, isRewindDue } from "./wishes.ts";

export interface Standing {
  reason: SessionReason;
  message: string;
}

const starting: Standing = { reason: "Starting", message: "Its VM is being started." };
export const moving: Standing = { reason: "Moving", message: "It is between two VMs." };
const paused: Standing = { reason: "Paused", message: "It has no VM. Set state to Running, and it carries on." };
const suspending: Standing = { reason: "Suspending", message: "Its last snapshot is being stored." };

/** Where a session stands, as its present spec has it. `ending` is how a run has just ended. */
export function standingOf(session: Session, sandbox: Sandbox | undefined, ending: Standing | undefined): Standing {
  if (session.status.sandbox) return withSandbox(session, sandbox);

  const { reason, message = "" } = session.status;
  const dormant = isDormant(session) && isSessionReason(reason) ? { reason, message } : undefined;
  if (isRewindDue(session)) return moving;
  if (isForkDue(session)) return dormant ?? starting;
  if (session.spec.state === "Paused") return paused;
  return ending ?? dormant ?? between(session);
}

function withSandbox(session: Session, sandbox: Sandbox | undefined): Standing {
  const { metadata, spec, status } = session;
  if (!sandbox || hasEnded(sandbox) || sandbox.metadata.deletionTimestamp) return moving;

  const mustPause = spec.state === "Paused" && status.pauseFailure?.generation !== metadata.generation;
  const isLeaving = status.suspend !== undefined || isRewindDue(session) || mustPause;
  const { phase, reason, message = "" } = sandbox.status;
  if (phase === "Running") {
    if (isLeaving) return suspending;
    const failure =
      status.pauseFailure && `It could not be paused, and is still running. ${status.pauseFailure.message}`;
    return { reason: "Started", message: failure ?? "It takes commands." };
  }
  if (isLeaving) return moving;
  return phase === "Pending" && isSessionReason(reason) ? { reason, message } : between(session);
}

function between({ status }: Session): Standing {
  return status.reason === "Moving" ? moving : starting;
}

function isSessionReason(reason: string | undefined): reason is SessionReason {
  return reason !== undefined && Object.hasOwn(sessionReasons, reason);
}
