import { expect, test } from "vitest";
import { pageBytes } from "../../../src/storage/snapshots/repository.ts";
import { patternedBytes } from "../../support/patterned-bytes.ts";
import { KiB, scaled } from "../../support/scale.ts";
import { FakeGuest, range, restore } from "./guest.ts";
import { Intercepted, isWrite, type BlobCall } from "./intercept.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { World } from "./world.ts";

const newWorld = () => new Intercepted(new World(new MemoryBlobs()));
const isPack = ({ name }: BlobCall) => name.includes("/packs/");

function scattered(count: number, among: number, seed: number): number[] {
  const noise = patternedBytes(count * 4, seed);
  return range(count).map((index) => noise.readUInt32BE(index * 4) % among);
}

test("a commit is two writes and one call for the key, and a map of 800 scattered pages adds under 32 KiB", async () => {
  const world = newWorld();
  const { commit } = await world.start();
  const page = Buffer.alloc(pageBytes, 1);
  const changed = (pages: number[]) => {
    const runs = [...new Set(pages)].sort((a, b) => a - b).map((at) => ({ offset: at * pageBytes, data: page }));
    return { changes: { ...new FakeGuest().changesFrom(), memory: { sizeBytes: 2 ** 29, runs } } };
  };
  await commit(new FakeGuest(), changed(range(4000, 0, 30)));
  for (const seed of range(3)) await commit(new FakeGuest(), changed(scattered(800, 120_000, seed)));

  world.keyCalls = 0;
  const calls = await world.calls(async () => {
    const { info } = await commit(new FakeGuest(), changed(scattered(800, 120_000, 9)));
    expect(info.storedBytes).toBeLessThan(32 * KiB);
  });
  expect([calls.filter(isWrite).length, world.keyCalls]).toEqual([2, 1]);
});

test("a writer lets go of the page maps that its commits have replaced, and reads only its last one again", async () => {
  const world = newWorld();
  const { commit, writer } = await world.start();
  let guest = new FakeGuest().write("memory", range(256), 0);
  const change = (seed: number) => commit((guest = guest.write("memory", [7], seed)));
  for (const seed of range(60)) await change(seed + 1);
  expect(writer.nodes.frames.size).toBeLessThan(15);
  const calls = await world.calls(() => change(99));
  expect(calls.filter((call) => isPack(call) && !isWrite(call))).toHaveLength(1);
});

test("the cost of restoring, listing and collecting does not grow with history (case 44)", async () => {
  const world = newWorld();
  const { session, commit } = await world.start();
  let guest = new FakeGuest().write("memory", range(256), 0);
  let taken = 0;
  const grow = async (to: number) => {
    for (; taken < to; taken++) {
      // Each leaves a page that nothing replaces for a long time, and every third only makes a hole.
      const pages = scattered(1, 256, taken);
      guest = taken % 3 === 2 ? guest.zero("memory", pages) : guest.write("memory", pages, taken);
      await commit(guest);
    }
    const { repository } = world;
    const restoring = await world.calls(async () => restore(repository, (await repository.newest(session))!));
    const listing = await world.calls(() => repository.list(session, { limit: 8 }));
    return { restoring: restoring.length, listing: listing.length };
  };
  const short = await grow(15);
  const long = await grow(scaled({ full: 10_080, quick: 120 }));
  expect(long.restoring).toBeLessThanOrEqual(1.2 * short.restoring);
  expect(long.listing).toBe(short.listing);
  await world.expectRestores(await world.repository.newest(session), guest);

  const finding = await world.calls(() => world.repository.find(session, { at: "2030-01-01T00:01:00Z" }));
  expect(finding.length).toBeLessThan(4 * Math.log2(taken) + 8);

  await world.repository.remove(session, `${session.uid.slice(0, 8)}-100`);
  const packsRead = async () =>
    (await world.calls(() => world.tidy())).filter((call) => call.op === "get" && isPack(call));
  expect((await packsRead()).length).toBeLessThan(short.restoring);
  expect(await packsRead()).toEqual([]);
  await world.expectSound();
}, 1_800_000);
