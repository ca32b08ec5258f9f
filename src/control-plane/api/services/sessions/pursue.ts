import { SpaceError } from "../../../../resources/errors.ts";
import type { Session, SessionSpec, SessionStatus } from "../../../../resources/session.ts";
import type { Collection } from "../collection.ts";
import type { Verdict } from "./verdicts.ts";

export type SessionObjects = Collection<SessionSpec, SessionStatus>;

/** A first start includes a boot, and a restore on another node fetches all that the guest holds. */
const limitMs = 10 * 60_000;

/**
 * Judges a session, and then each later state of it, until there is a verdict. `from` must have come from the store.
 *
 * The mirror only says when to read the store again. A wake changes no generation, so nothing would tell a copy that
 * lags from one that is new.
 */
export async function pursue<T>(
  objects: SessionObjects,
  from: Session,
  signal: AbortSignal,
  judge: (session: Session) => Verdict<T> | Promise<Verdict<T>>,
): Promise<T> {
  const { clock } = objects;
  const deadlineMs = clock.now() + limitMs;
  let mirrored: Session | undefined = from;
  let refusal: { error: SpaceError; standsAtMs: number } | undefined;

  for (let session: Session | undefined = from; ; session = await objects.reread(from)) {
    // A request with the same idempotency key may have been refused just before, and both must hear the same.
    if (!session || session.metadata.deletionTimestamp) throw refusal?.error ?? deleted(from);
    const verdict = await judge(session);
    if (verdict && "done" in verdict) return verdict.done;

    refusal = verdict && {
      error: verdict.refused,
      standsAtMs: Math.min(refusal?.standsAtMs ?? deadlineMs, clock.now() + (verdict.graceMs ?? 0)),
    };
    const leftMs = (refusal?.standsAtMs ?? deadlineMs) - clock.now();
    if (leftMs <= 0) throw refusal?.error ?? tooLate(session);
    mirrored = await objects.nextCopy(from.metadata, mirrored, { limitMs: leftMs, signal });
    signal.throwIfAborted();
  }
}

export function deleted({ metadata }: Session): SpaceError {
  return new SpaceError("not_found", `The session ${metadata.name} has been deleted.`);
}

function tooLate({ metadata, status: { phase, reason } }: Session): SpaceError {
  const state = reason ? `${phase} (${reason})` : phase;
  return new SpaceError("timeout", `The session ${metadata.name} was still ${state} when the wait ended. Read it.`);
}
