import type { Call } from "../../protocol/rpc/service.ts";
import type { Clock } from "../../resources/clock.ts";
import { SpaceError } from "../../resources/errors.ts";

/** Makes a call to a node, which ends when its time is up or the controller stops. */
export async function withDeadline<T>(
  { clock, signal }: { clock: Clock; signal: AbortSignal },
  limitMs: number,
  call: (call: Call) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const ending = new AbortController();
  const stop = () => ending.abort(signal.reason);
  const cancel = clock.after(limitMs, () =>
    ending.abort(new SpaceError("timeout", `The node did not answer within ${limitMs / 1000} s.`)),
  );
  // `AbortSignal.any` would leave a little of every call on a signal that lasts as long as the process.
  signal.addEventListener("abort", stop);
  try {
    return await call({ signal: ending.signal });
  } finally {
    cancel();
    signal.removeEventListener("abort", stop);
  }
}
