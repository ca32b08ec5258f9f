import type { Clock } from "../../../resources/clock.ts";

const firstWaitMs = 1000;
const longestWaitMs = 5 * 60_000;
/** An attempt that needs no successor for this long has worked. */
const calmMs = 2 * longestWaitMs;

interface Streak {
  attempts: number;
  lastAtMs: number;
  /** Set while the next attempt has to wait. */
  cancel: (() => void) | undefined;
}

/** Spaces out the attempts at each key. Unlike a work queue's, it also counts those that seem to work, and fail later. */
export class Backoff {
  private readonly streaks = new Map<string, Streak>();

  constructor(
    private readonly clock: Clock,
    /** Called when a key's wait is over. */
    private readonly onDue: (key: string) => void,
    /** No timer outlives it. */
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener("abort", () => this.resetAll());
  }

  isWaiting(key: string): boolean {
    return this.streaks.get(key)?.cancel !== undefined;
  }

  /** How many have been made in a row. */
  attempts(key: string): number {
    const streak = this.streaks.get(key);
    return streak && this.clock.now() - streak.lastAtMs < calmMs ? streak.attempts : 0;
  }

  /** Counts one, and starts the wait for the next. */
  attempt(key: string): void {
    if (this.signal.aborted) return;
    const before = this.attempts(key);
    this.reset(key);
    const streak: Streak = {
      attempts: before + 1,
      lastAtMs: this.clock.now(),
      cancel: this.clock.after(Math.min(firstWaitMs * 2 ** before, longestWaitMs), () => {
        streak.cancel = undefined;
        this.onDue(key);
      }),
    };
    this.streaks.set(key, streak);
  }

  reset(key: string): void {
    this.streaks.get(key)?.cancel?.();
    this.streaks.delete(key);
  }

  resetAll(): void {
    for (const key of this.streaks.keys()) this.reset(key);
  }
}
