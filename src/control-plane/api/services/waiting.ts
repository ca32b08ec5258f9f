import type { Clock } from "../../../resources/clock.ts";
import type { Resource } from "../../../resources/kind.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";

export interface Wait<R> {
  accept: (object: R) => boolean;
  limitMs: number;
  signal: AbortSignal;
}

/** Follows one stored object until `accept` takes it. An abort ends the wait as its limit does, so this never rejects. */
export async function waitFor<R extends Resource>(
  mirror: Mirror<R>,
  clock: Clock,
  { metadata }: R,
  { accept, limitMs, signal }: Wait<R>,
): Promise<R | "gone" | "gave up"> {
  if (signal.aborted) return "gave up";
  const limit = new AbortController();
  const giveUp = () => limit.abort();
  const cancelTimer = clock.after(limitMs, giveUp);
  signal.addEventListener("abort", giveUp);

  // A mirror lags, so an object that it lacks has gone only if it has been there.
  let seen = false;
  const isOver = (object: R | undefined) => {
    if (object?.metadata.uid !== metadata.uid) return seen;
    seen = true;
    return accept(object);
  };
  try {
    const object = await mirror.until(metadata, isOver, limit.signal);
    return object?.metadata.uid === metadata.uid ? object : "gone";
  } catch {
    return "gave up";
  } finally {
    cancelTimer();
    signal.removeEventListener("abort", giveUp);
  }
}
