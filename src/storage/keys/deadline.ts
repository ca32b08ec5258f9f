import type { Clock } from "../../resources/clock.ts";
import { unavailable } from "./provider.ts";

/** Ends on time even if `work` cannot be cut short, as a read from a hung file system cannot. */
export async function within<T>(
  clock: Clock,
  limitMs: number,
  who: string,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const expiry = new AbortController();
  const expired = new Promise<never>((_resolve, reject) => {
    expiry.signal.addEventListener("abort", () => reject(unavailable(`${who} gave no answer in ${limitMs / 1000} s.`)));
  });
  const cancel = clock.after(limitMs, () => expiry.abort());
  try {
    return await Promise.race([work(expiry.signal), expired]);
  } finally {
    cancel();
  }
}
