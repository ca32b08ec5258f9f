import { describe, expect, test } from "vitest";
import { SpaceError } from "../../../src/resources/errors.ts";
import { FakeGuest, range } from "./guest.ts";
import { Intercepted, outage } from "./intercept.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { failsWith, newSession, World } from "./world.ts";

const base = new FakeGuest().write("memory", range(4), 1).write("disk", [9], 2);
const one = base.write("memory", [1, 50], 3);
const two = one.write("memory", [1, 50, 99], 4);
/** It goes back to pages of `one` that `two` replaced. */
const three = one.write("disk", [3], 5);

type Crash = (work: () => Promise<unknown>) => Promise<void>;

/** Runs a scenario once for each write that its `crash` step makes, with that write lost, and again with it landed. */
async function atEveryWrite(scenario: (world: World, victim: Intercepted, crash: Crash) => Promise<void>) {
  let nth = 0;
  for (let crashed = true; crashed;) {
    nth++;
    for (const lands of [false, true]) {
      const world = new World(new MemoryBlobs());
      const victim = new Intercepted(world);
      await scenario(world, victim, async (work) => void (crashed = await victim.crashAt(nth, lands, work)));
    }
  }
  expect(nth).toBeGreaterThan(2);
}

describe("a crash at every write (case 40)", () => {
  test("leaves a first snapshot whole or invisible, and nothing behind for good", () =>
    atEveryWrite(async (world, victim, crash) => {
      const { session, commit } = await victim.start({ base });
      await crash(() => commit(one));
      await world.tidy([session]);
      const newest = await world.repository.newest(session);
      if (newest) await world.expectRestores(newest, one);
      await world.expectSound();
      await world.expectFreedWith([session]);
    }));

  test("leaves the last durable snapshot or the new one for a successor", () =>
    atEveryWrite(async (world, victim, crash) => {
      const { session, commit } = await victim.start({ base });
      const durable = await commit(one);
      await crash(() => commit(two, { cause: "Pause" }));
      await world.tidy([session]);
      const newest = await world.repository.newest(session);
      const from = newest?.info.id === durable.info.id ? one : two;
      await world.expectRestores(newest, from);
      await world.expectRestores(await (await world.start({ session, run: 2, from })).commit(three), three);
      await world.expectFreedWith([session]);
    }));

  test.each([
    ["its first", []],
    ["a later", [one]],
  ])("leaves a writer that outlives %s commit able to go on from its parent, though that expires", (_, earlier) =>
    atEveryWrite(async (world, victim, crash) => {
      const { session, commit } = await victim.start({ base });
      for (const guest of earlier) await commit(guest);
      await crash(() => commit(two, { cause: "Pause" }));
      await world.tidy([session]);
      await world.repository.labelNewest(session, "copy").catch(() => undefined);
      await world.tidy([session]);
      await world.expectRestores(await commit(three), three);
      await world.tidy([session]);
      await world.expectSound();
    }),
  );

  test("leaves a fork that a second try completes, and a pin that lapses", () =>
    atEveryWrite(async (world, victim, crash) => {
      const { session, commit } = await world.start({ base });
      const [source, into] = [await commit(one), newSession()];
      await crash(() => victim.fork(source, into));
      await world.tidy();
      const fork = await world.fork(source, into);
      await world.repository.deleteSession(session);
      await world.tidy();
      expect([await world.ids(into), await world.names("snapshots/acme/pins/")]).toEqual([[fork.info.id], []]);
      await world.expectRestores(fork, one);
    }));

  test("of a fork that is never tried again holds nothing for good", () =>
    atEveryWrite(async (world, victim, crash) => {
      const { session, commit } = await world.start();
      const [source, into] = [await commit(one), newSession()];
      await crash(() => victim.fork(source, into));
      await world.repository.deleteSession(session);
      world.clock.advance(2 * 60 * 60 * 1000);
      await world.tidy();
      const fork = await world.repository.newest(into);
      expect(await world.names("snapshots/acme/packs/")).toHaveLength(fork ? 1 : 0);
    }));

  test("of tidy leaves all that is live, and the next one finishes the work", () =>
    atEveryWrite(async (world, victim, crash) => {
      const [kept, gone] = [await world.start({ base }), await world.start({ base })];
      await gone.commit(one);
      const fork = await world.fork(await gone.commit(two), newSession(), 1, true);
      const removed = await kept.commit(one);
      await kept.commit(two);
      const newest = await kept.commit(three);
      await world.repository.remove(kept.session, removed.info.id);
      await world.repository.deleteSession(gone.session);
      await crash(() => victim.tidy([kept.session]));
      await world.expectSound();
      await victim.tidy([kept.session]);
      await world.expectRestores(newest, three);
      await world.expectRestores(fork, two.diskOnly());
      await world.expectFreedWith([kept.session, fork.session]);
    }));
});

describe("a store that misbehaves (case 41)", () => {
  test("a commit that finds it full says so, and takes back the packs that fitted", async () => {
    const world = new Intercepted(new World(new MemoryBlobs()));
    const { commit } = await world.start();
    const before = await world.names();
    world.around = (call, proceed) =>
      call.op === "put" && call.name.endsWith("-1") ? Promise.reject(new SpaceError("storage_full", "")) : proceed();
    const large = new FakeGuest().put("memory", range(2100), () => Buffer.alloc(4096, 1));
    await expect(commit(large)).rejects.toEqual(failsWith("storage_full"));
    expect(await world.names()).toEqual(before);
  });

  test("a create that the client repeats after it has landed counts once", async () => {
    const world = new Intercepted(new World(new MemoryBlobs()));
    world.around = async (call, proceed) => (call.op === "create" && (await proceed()), proceed());
    const { session, commit } = await world.start({ base });
    const { info } = await commit(one);
    expect(await world.ids(session)).toEqual([info.id]);
  });

  test("a try that lands late takes the slot of the next, which says so and can be repeated", async () => {
    const world = new Intercepted(new World(new MemoryBlobs()));
    const { session, commit } = await world.start();
    await commit(one);
    let late: (() => Promise<unknown>) | undefined;
    world.around = async (call, proceed) => {
      if (call.op !== "create") return proceed();
      if (late) return late().then(proceed);
      late = proceed;
      throw outage();
    };
    await expect(commit(two)).rejects.toEqual(failsWith("unavailable"));
    await expect(commit(three)).rejects.toThrow("took this snapshot's place");
    world.around = undefined;
    await world.tidy([session]);
    await world.expectRestores(await commit(three), three);
  });
});
