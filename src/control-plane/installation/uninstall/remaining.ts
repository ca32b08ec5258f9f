import { sleep } from "../../../resources/clock.ts";
import type { UninstallOptions } from "./options.ts";

const pollMs = 500;

/** Calls `look` until it finds nothing or the step's time is up. Gives what it found last. */
export async function awaitNone(
  look: () => Promise<string[]>,
  { clock, stepSeconds, signal }: UninstallOptions,
): Promise<string[]> {
  const deadlineMs = clock.now() + stepSeconds * 1000;
  for (;;) {
    signal.throwIfAborted();
    const remaining = await look();
    if (remaining.length === 0 || clock.now() >= deadlineMs) return remaining;
    await sleep(clock, pollMs, signal);
  }
}

/** A list that is short enough for a message. */
export function someOf(names: string[]): string {
  const shown = 5;
  return names.slice(0, shown).join(", ") + (names.length > shown ? ` and ${names.length - shown} more` : "");
}
