import { SpaceError } from "../../../../resources/errors.ts";
import type { Sandbox } from "../../../../resources/sandbox.ts";
import type { Session } from "../../../../resources/session.ts";

// A node knows only that a call's VM has gone. `before` is the session as the call found it, and `now` as it is stored.

/** A request writes the spec before anything happens to the VM, so these need no wait. */
export function whyAskedToEnd(before: Session, now: Session): SpaceError | undefined {
  const { name } = now.metadata;
  const { restored } = now.status;
  const rewind = now.spec.restore?.requestId;
  const hasFailed = restored?.requestId === rewind && restored?.failure !== undefined;
  if (rewind !== undefined && rewind !== before.status.restored?.requestId && !hasFailed) {
    const message = `The session ${name} was rewound during the call, so what the call did may be undone.`;
    return new SpaceError("session_rewound", message);
  }
  if (now.spec.state !== "Paused" || now.status.pauseFailure?.generation === now.metadata.generation) return undefined;
  const message = `The session ${name} was paused during the call, which may have had its effect. Resume it, and check.`;
  return new SpaceError("session_paused", message);
}

/** Undefined if the VM was lost, as its node says. `sandbox` is undefined if it is no longer stored. */
export function whyEnded(before: Session, now: Session, sandbox: Sandbox | undefined): SpaceError | undefined {
  const { name } = now.metadata;
  if (sandbox?.status.reason === "Sealed" || now.status.reason === "KeyRevoked") {
    return new SpaceError("key_revoked", `The session ${name} was sealed during the call, since its key is revoked.`);
  }
  const isWhole = sandbox ? sandbox.status.phase === "Succeeded" : now.status.timeline === before.status.timeline;
  if (!isWhole) return undefined;
  return new SpaceError("link_reset", `The session ${name} left its VM during the call. Its processes live on.`);
}
