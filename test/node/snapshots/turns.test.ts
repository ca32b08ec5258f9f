import { expect, it } from "vitest";
import { longestTurnMs, Turns } from "../../../src/node/snapshots/turns.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const { signal } = new AbortController();

it("lets the others go on when work is stuck, urgent work first, and forgets one that gave up", async () => {
  const clock = new ManualClock();
  const turns = new Turns(1, clock);
  const done: string[] = [];
  const take = (name: string, isUrgent: boolean, until = signal) =>
    turns.take(isUrgent, until, async () => void done.push(name));

  void turns.take(false, signal, () => new Promise(() => {}));
  const impatient = new AbortController();
  const abandoned = take("abandoned", true, impatient.signal);
  const waiting = [take("rolling", false), take("pause", true)];
  impatient.abort(new Error("Gave up."));
  await expect(abandoned).rejects.toThrow("Gave up.");
  expect(done).toEqual([]);

  clock.advance(longestTurnMs);
  await Promise.all(waiting);
  expect([done, clock.pendingMs]).toEqual([["pause", "rolling"], []]);
});
