import type { Clock } from "../../src/resources/clock.ts";

/** A test double: time moves only when `advance` is called. */
export class ManualClock implements Clock {
  private nowMs = Date.parse("2030-01-01T00:00:00Z");
  private readonly timers = new Set<{ dueMs: number; action: () => void }>();

  now(): number {
    return this.nowMs;
  }

  after(delayMs: number, action: () => void): () => void {
    const timer = { dueMs: this.nowMs + delayMs, action };
    this.timers.add(timer);
    return () => this.timers.delete(timer);
  }

  /** How long each timer has left, soonest first. */
  get pendingMs(): number[] {
    return [...this.timers].map(({ dueMs }) => dueMs - this.nowMs).sort((a, b) => a - b);
  }

  advance(byMs: number): void {
    this.nowMs += byMs;
    for (const timer of [...this.timers].sort((a, b) => a.dueMs - b.dueMs)) {
      if (timer.dueMs <= this.nowMs && this.timers.delete(timer)) timer.action();
    }
  }
}
