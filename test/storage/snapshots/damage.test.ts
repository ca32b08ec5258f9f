import { describe, expect, test } from "vitest";
import { checksum } from "../../../src/storage/snapshots/format/envelope.ts";
import { entryName } from "../../../src/storage/snapshots/format/names.ts";
import { FakeGuest, range, restore, signal } from "./guest.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { failsWith, newSession, tenant, World } from "./world.ts";

const base = new FakeGuest().write("memory", range(2), 1);
const one = base.write("disk", [0], 2);
const two = one.write("disk", [1], 3);
const corrupt = failsWith("snapshot_corrupt");

async function history() {
  const world = new World(new MemoryBlobs());
  await world.storeImages();
  const { session, commit } = await world.start({ base });
  const [older, newest] = [await commit(one), await commit(two)];
  const packs = await world.names(`snapshots/${tenant}/packs/${session.uid}/`);
  const [basePack] = await world
    .names(`snapshots/${tenant}/packs/`)
    .then((all) => all.filter((name) => !packs.includes(name)));
  const entry = (seq: number) => entryName({ session, seq });
  const problems = async () => (await world.repository.verify({ tenant }, signal)).problems;
  return { world, session, older, newest, packs, basePack: basePack!, entry, problems };
}

describe("a flipped bit (case 41)", () => {
  test("anywhere in an entry or a pack is reported by a read and by verify", async () => {
    const { world, older, newest, packs, basePack, entry, problems } = await history();
    const [both, last] = [[newest.info.id, older.info.id], [newest.info.id]];
    for (const [object, snapshots] of [
      [entry(3), last],
      [packs[1]!, last],
      [basePack, both],
    ] as const) {
      const { length } = (await world.blobs.get(object))!;
      for (const position of [0, 4, 5, 8, 12, ...range(6, 40, Math.floor((length - 40) / 6)), -1]) {
        const repair = await world.flipBit(object, position);
        await expect(restore(world.repository, newest), `${object} at ${position}`).rejects.toEqual(corrupt);
        expect(await problems()).toEqual([{ object, snapshots, message: expect.any(String) }]);
        await repair();
      }
    }
    expect(await world.repository.verify({ tenant }, signal)).toMatchObject({ snapshots: 2, problems: [] });
  });

  test.each([
    ["header", 20],
    ["body", -1],
  ])(
    "in the %s of the newest entry is never skipped, and the session can be listed and rewound",
    async (_, position) => {
      const { world, session, older, newest, entry } = await history();
      const { repository } = world;
      await world.flipBit(entry(3), position);
      await repository.claim(session, 2);
      await expect(repository.newest(session)).rejects.toEqual(corrupt);
      await expect(repository.openWriter(session, 2)).rejects.toEqual(corrupt);
      await expect(repository.find(session, { at: newest.info.createdAt })).rejects.toEqual(corrupt);
      expect(await world.ids(session)).toEqual([older.info.id]);

      await world.fork(older, session, 2);
      await repository.remove(session, newest.info.id);
      await world.tidy([session]);
      await world.expectSound();
      await world.expectRestores(await repository.newest(session), one);
    },
  );

  test("in a claim is reported, and in a tombstone changes nothing", async () => {
    const { world, session, entry, problems } = await history();
    await world.repository.claim(session, 2);
    await world.flipBit(entry(4), 20);
    await expect(world.repository.newest(session)).rejects.toEqual(corrupt);
    expect(await problems()).toMatchObject([{ object: entry(4), snapshots: [] }]);
    await world.repository.deleteSession(session);
    await world.flipBit((await world.names("tombstones/"))[0]!, 10);
    await expect(world.repository.claim(session, 3)).rejects.toEqual(failsWith("fenced"));
  });

  test("in a template's entry harms no session, and does not hold collection up", async () => {
    const { world, session, newest, problems } = await history();
    const object = (await world.names()).find((name) => name.includes("/logs/base."))!;
    await world.flipBit(object, 20);
    expect(await problems()).toMatchObject([{ object, snapshots: [] }]);
    await world.tidy([session]);
    await world.expectSound();
    await world.expectRestores(newest, two);
  });

  test.each(["entry", "page map"])("in a live %s stops collection, which frees nothing", async (damaged) => {
    const { world, session, newest, packs, entry } = await history();
    const repair = await (damaged === "entry" ? world.flipBit(entry(3), 20) : world.flipBit(packs[1]!, -1));
    const before = await world.names(`snapshots/${tenant}/packs/`);
    await expect(world.tidy([session])).rejects.toEqual(corrupt);
    expect(await world.names(`snapshots/${tenant}/packs/`)).toEqual(before);
    await repair();
    await world.expectRestores(newest, two);
  });
});

test("an object that is missing, or in another's place, is reported", async () => {
  const { world, session, newest, packs, entry, problems } = await history();
  const copy = async (from: string, to: string) => world.blobs.put(to, (await world.blobs.get(from))!);
  const other = newSession();
  await copy(entry(3), entryName({ session: other, seq: 3 }));
  await expect(world.repository.newest(other)).rejects.toEqual(corrupt);
  await world.repository.deleteSession(other);

  await copy(packs[0]!, packs[1]!);
  await expect(restore(world.repository, newest)).rejects.toEqual(corrupt);
  await world.blobs.delete(packs[1]!);
  expect(await problems()).toEqual([{ object: packs[1], message: "It is missing.", snapshots: [newest.info.id] }]);
  await copy(entry(2), entry(3));
  await expect(world.repository.newest(session)).rejects.toEqual(corrupt);
});

test("a later format is named as such, and nothing is collected beside it", async () => {
  const { world, session, entry } = await history();
  const bytes = (await world.blobs.get(entry(3)))!;
  const end = 9 + bytes.readUInt32BE(5);
  bytes[4] = 2;
  checksum(bytes.subarray(0, end)).copy(bytes, end);
  await world.blobs.put(entry(3), bytes);
  await expect(world.repository.newest(session)).rejects.toThrow("format 2, and this release reads format 1. Upgrade");
  await expect(world.tidy([session])).rejects.toEqual(failsWith("snapshot_incompatible"));
});
