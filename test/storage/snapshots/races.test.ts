import { describe, expect, test } from "vitest";
import { hasCode, type ErrorCode } from "../../../src/resources/errors.ts";
import { scaled } from "../../support/scale.ts";
import { FakeGuest, range, restore } from "./guest.ts";
import { Intercepted, isWrite, type BlobCall } from "./intercept.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { failsWith, newSession, World } from "./world.ts";

const base = new FakeGuest().write("memory", range(3), 1);
const one = base.write("memory", [1], 2).write("disk", [0], 3);
const two = one.write("disk", [0], 4);
const three = two.write("memory", [2], 5);

const unless = (code: ErrorCode) => (error: unknown) => {
  if (!hasCode(error, code)) throw error;
  return undefined;
};

/** What two processes do at once, and what must hold when both have finished. */
interface Race {
  left(): Promise<unknown>;
  right(): Promise<unknown>;
  check(): Promise<void>;
}

/**
 * Runs all of each side at the calls of the other. Then it stalls both, at a sample of the pairs of their calls,
 * and lets the left finish first.
 */
async function interleave(prepare: (world: World, left: Intercepted, right: Intercepted) => Promise<Race>) {
  const run = async (first: "left" | "right", firstStall: number, secondStall: number) => {
    const world = new World(new MemoryBlobs());
    const processes = { left: new Intercepted(world), right: new Intercepted(world) };
    const race = await prepare(world, processes.left, processes.right);
    const second = first === "left" ? "right" : "left";
    const one = await processes[first].stallAt(firstStall, race[first]);
    const other = await processes[second].stallAt(secondStall, race[second]);
    await one.finish();
    await other.finish();
    await race.check();
    await world.expectSound();
    return one.stalled;
  };
  const calls = { left: 0, right: 0 };
  for (const side of ["left", "right"] as const) {
    // A collection makes many calls in a row that come to the same.
    const step = side === "left" ? 1 : scaled({ full: 1, quick: 5 });
    while (await run(side, (calls[side] += step), Infinity));
  }
  const stride = scaled({ full: 11, quick: 397 });
  for (let pair = 0; pair < calls.left * calls.right; pair += stride) {
    await run("left", 1 + (pair % calls.left), 1 + Math.floor(pair / calls.left));
  }
  expect(Math.min(calls.left, calls.right)).toBeGreaterThan(3);
}

describe("collection at every point of (case 44)", { timeout: scaled({ full: 1_800_000, quick: 120_000 }) }, () => {
  test.each([0, 2])("a fork that takes %i hours, and whose source is deleted, leaves it whole or never made", (hours) =>
    interleave(async (world, left, right) => {
      world.clock.advance(hours * 60 * 60 * 1000);
      const { session, commit } = await world.start();
      const [source, into] = [await commit(one), newSession()];
      let forked = false;
      return {
        left: () => left.fork(source, into).then(() => (forked = true), unless("snapshot_not_found")),
        right: () => right.repository.deleteSession(session).then(() => right.tidy()),
        async check() {
          const fork = await world.repository.newest(into);
          expect(fork !== undefined).toBe(forked);
          if (fork) await world.expectRestores(fork, one);
        },
      };
    }),
  );

  test("a chain of forks and removals leaves the last link whole", () =>
    interleave(async (world, left, right) => {
      const original = await world.start();
      const source = await world.fork(await original.commit(one));
      const { commit } = await world.start({ session: source.session, from: one });
      await commit(two, { cause: "Pause" });
      await world.repository.deleteSession(original.session);
      const into = newSession();
      return {
        async left() {
          await left.fork(source, into);
          await left.repository.remove(source.session, source.info.id);
        },
        right: () => right.tidy(),
        check: async () => world.expectRestores(await world.repository.newest(into), one),
      };
    }));

  test("a commit leaves it whole, though its parent expires", () =>
    interleave(async (world, left, right) => {
      const { session, commit } = await left.start();
      await commit(one);
      await commit(two);
      return {
        left: () => commit(three),
        right: () => right.tidy([session]),
        check: async () => world.expectRestores(await world.repository.newest(session), three),
      };
    }));

  test("a first commit leaves it whole, though its template's last user is deleted", () =>
    interleave(async (world, left, right) => {
      const earlier = await world.start({ base });
      await earlier.commit(base);
      await world.repository.deleteSession(earlier.session);
      const { session, commit } = await left.start({ base });
      return {
        left: () => commit(one),
        right: () => right.tidy(),
        check: async () => world.expectRestores(await world.repository.newest(session), one),
      };
    }));
});

test("a reader goes on when the pack that it is reading is compacted", async () => {
  const world = new World(new MemoryBlobs());
  const { session, commit } = await world.start();
  const full = new FakeGuest().write("memory", range(192), 1);
  await commit(full);
  const thinned = full.zero("memory", range(64));
  const snapshot = await commit(thinned, { cause: "Pause" });
  const { storedBytes } = await world.tidy();

  const reader = new Intercepted(world);
  const isFirstPack = ({ name }: BlobCall) => /\/packs\/.*\/2-/.test(name);
  const reading = await reader.stallAt(2, () => restore(reader.repository, snapshot), isFirstPack);
  expect(reading.stalled).toBe(true);
  expect((await world.tidy([session])).storedBytes).toBeLessThan(0.7 * storedBytes);
  expect((await reading.finish()).summary).toEqual(thinned.summary);
});

test("a snapshot that is collected under its reader is gone, not corrupt", async () => {
  const world = new World(new MemoryBlobs());
  const { session, commit } = await world.start();
  const snapshot = await commit(one);
  const reader = new Intercepted(world);
  const reading = await reader.stallAt(
    1,
    () => restore(reader.repository, snapshot),
    ({ name }) => name.includes("/packs/"),
  );
  await world.expectFreedWith([session]);
  await expect(reading.finish()).rejects.toEqual(failsWith("snapshot_not_found"));
});

describe("a writer that is cut off (case 43)", () => {
  test("has its snapshot carried on from, or is told that it is fenced", () =>
    interleave(async (world, left, right) => {
      const { session, commit } = await left.start();
      await commit(one);
      let durable = false;
      let restored: FakeGuest;
      return {
        left: () => commit(two).then(() => (durable = true), unless("fenced")),
        async right() {
          await right.repository.claim(session, 2);
          restored = await restore(world.repository, (await world.repository.newest(session))!);
        },
        async check() {
          expect(restored.summary).toEqual((durable ? two : one).summary);
          await world.expectRestores(await world.repository.newest(session), restored);
        },
      };
    }));

  test.each([1, 2])("cannot bring a deleted session back with write %i", async (nth) => {
    const world = new World(new MemoryBlobs());
    const stale = new Intercepted(world);
    const { session, commit } = await stale.start();
    const committing = await stale.stallAt(nth, () => commit(one), isWrite);
    await world.expectFreedWith([session]);
    await expect(committing.finish()).rejects.toEqual(failsWith("fenced"));
    expect(await world.repository.newest(session)).toBeUndefined();
    await world.expectFreedWith([]);
  });

  test("leaves nothing in the hole of an entry that took its slot and was removed", async () => {
    const world = new World(new MemoryBlobs());
    const stale = new Intercepted(world);
    const { session, commit } = await stale.start();
    await commit(one);
    const committing = await stale.stallAt(
      1,
      () => commit(two),
      ({ op }) => op === "create",
    );
    const copy = await world.repository.labelNewest(session, "copy");
    const newest = await (await world.start({ session, run: 2, from: one })).commit(three);
    await world.repository.remove(session, copy.info.id);
    await world.tidy([session]);

    await expect(committing.finish()).rejects.toEqual(failsWith("fenced"));
    expect(await world.ids(session)).toEqual([newest.info.id]);
  });
});
