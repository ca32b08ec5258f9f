import type { Clock } from "../../resources/clock.ts";
import { errnoOf } from "../../resources/errors.ts";
import { OutboundError } from "./outbound.ts";
import { ProxyError } from "./proxy.ts";

/** Rejects with the reason of `signal` if that aborts, and otherwise with an `OutboundError` that names `where`. */
export async function withDeadline<T>(
  where: string,
  limitMs: number,
  clock: Clock,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const limited = new AbortController();
  const abort = () => limited.abort();
  const cancel = clock.after(limitMs, abort);
  signal.addEventListener("abort", abort);
  try {
    return await work(limited.signal);
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof OutboundError) throw cause;
    const why = limited.signal.aborted ? `no answer in ${limitMs / 1000} s` : describe(cause);
    throw new OutboundError("Unreachable", `${where} cannot be reached: ${why}.`, { cause });
  } finally {
    cancel();
    signal.removeEventListener("abort", abort);
  }
}

/** Node's own messages give addresses, which a guest is not told. */
function describe(cause: unknown): string {
  return cause instanceof ProxyError ? cause.message : (errnoOf(cause) ?? "its reply is invalid");
}
