import { expect, it } from "vitest";
import { awakeSlackNs, Dozing, dozingSlackNs, quietMs } from "../../../../src/node/engines/gvisor/dozing.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

/** Five guests are a crowd for its one core. */
function nodeWith(count: number) {
  const clock = new ManualClock();
  const dozing = new Dozing(clock, 1);
  const guests = Array.from({ length: count }, () => {
    const slacks: number[] = [];
    return { slacks, ...dozing.join((nanoseconds) => slacks.push(nanoseconds)) };
  });
  return { clock, guests, wait: () => clock.advance(quietMs) };
}

it("leaves the timers of a few guests alone", () => {
  const { guests, wait } = nodeWith(4);
  wait();
  wait();
  expect(guests.flatMap(({ slacks }) => slacks)).toEqual([]);
});

it("lets the quiet guests of a crowd doze, and wakes one the moment it is used", () => {
  const { guests, wait } = nodeWith(5);
  const [busy, quiet] = guests;
  for (let turn = 0; turn < 3; turn++) {
    busy.rouse();
    wait();
  }
  expect([busy.slacks, quiet.slacks]).toEqual([[], [dozingSlackNs]]);
  quiet.rouse();
  expect(quiet.slacks).toEqual([dozingSlackNs, awakeSlackNs]);
  wait();
  expect([busy.slacks, quiet.slacks]).toEqual([[dozingSlackNs], [dozingSlackNs, awakeSlackNs]]);
});

it("wakes the rest once the crowd has gone, and never touches a guest that has left", () => {
  const { clock, guests, wait } = nodeWith(5);
  const [gone, kept] = guests;
  wait();
  gone.leave();
  gone.rouse();
  wait();
  expect([gone.slacks, kept.slacks]).toEqual([[dozingSlackNs], [dozingSlackNs, awakeSlackNs]]);
  expect(clock.pendingMs).toHaveLength(4);
});
