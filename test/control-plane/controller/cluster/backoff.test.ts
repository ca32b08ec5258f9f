import { expect, test } from "vitest";
import { Backoff } from "../../../../src/control-plane/controller/cluster/backoff.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

function setUp() {
  const clock = new ManualClock();
  const due: string[] = [];
  const term = new AbortController();
  return { clock, due, term, backoff: new Backoff(clock, (key) => due.push(key), term.signal) };
}

test("the wait doubles from a second up to five minutes, and its end is reported", () => {
  const { clock, due, backoff } = setUp();
  const waits = Array.from({ length: 11 }, () => {
    backoff.attempt("a");
    const [waitMs] = clock.pendingMs;
    expect([backoff.isWaiting("a"), backoff.isWaiting("b")]).toEqual([true, false]);
    clock.advance(waitMs);
    expect(backoff.isWaiting("a")).toBe(false);
    return waitMs / 1000;
  });
  expect(waits).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
  expect(due).toEqual(Array(11).fill("a"));
});

test("an attempt that lasts ten minutes ends the streak", () => {
  const { clock, backoff } = setUp();
  backoff.attempt("a");
  clock.advance(599_000);
  expect(backoff.attempts("a")).toBe(1);
  clock.advance(1000);
  backoff.attempt("a");
  expect([backoff.attempts("a"), clock.pendingMs]).toEqual([1, [1000]]);
});

test("no timer outlives the signal", () => {
  const { clock, term, backoff } = setUp();
  for (const key of ["a", "b"]) backoff.attempt(key);
  term.abort();
  backoff.attempt("c");
  expect([backoff.isWaiting("a"), backoff.attempts("b"), clock.pendingMs]).toEqual([false, 0, []]);
});
