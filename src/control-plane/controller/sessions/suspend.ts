import type { Sandbox } from "../../../resources/sandbox.ts";
import type { Session } from "../../../resources/session.ts";
import { afterFailure } from "./retries.ts";
import type { Outcome } from "./status.ts";
import { isRewindDue } from "./wishes.ts";

/** The request stands until the node has answered, even if the spec changes back, since the VM may be ending already. */
export function suspend({ metadata, spec }: Session): Outcome {
  // No version comes twice, so neither does a request.
  return {
    set: { suspend: { requestId: metadata.resourceVersion, cause: spec.state === "Paused" ? "Pause" : "Move" } },
  };
}

/** The node could not store the last snapshot, and the VM runs on. Whoever wanted it stopped is told why. */
export function giveUpSuspending(session: Session, sandbox: Sandbox | undefined, nowMs: number): Outcome {
  if (!sandbox?.status.suspendFailure) return {};
  const { code, message } = sandbox.status.suspendFailure;
  const { metadata, spec, status } = session;
  const rewind = isRewindDue(session) ? spec.restore : undefined;
  return {
    set: {
      suspend: undefined,
      retry: afterFailure(session, "Suspend", nowMs),
      pauseFailure: { code, message, generation: metadata.generation },
      restored: rewind ? { requestId: rewind.requestId, failure: { code, message } } : status.restored,
    },
  };
}
