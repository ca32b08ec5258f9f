import type { Call } from "../../protocol/rpc/service.ts";
import { toError } from "../../resources/errors.ts";

/** For calls that tidy up, that others share, or whose answer names something that must then be removed. */
export const unending = (): Call => ({ signal: new AbortController().signal });

/** Waits for work that others may be waiting for too. An abort ends the wait, and not the work. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(toError(signal.reason));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
