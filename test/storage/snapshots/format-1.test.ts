import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { gather } from "../../../src/storage/snapshots/ahead.ts";
import { FakeGuest, needs, range } from "./guest.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { tenant, World } from "./world.ts";

// format-1.json is every object of a store, in base64. Users have stores like it, so it must never be made anew.

const original = { tenant, uid: "11111111-0000-4000-8000-000000000000" };
const forked = { tenant, uid: "22222222-0000-4000-8000-000000000000" };
const deleted = { tenant, uid: "33333333-0000-4000-8000-000000000000" };

const text = (word: string) => (index: number) => Buffer.alloc(4096, `${word} ${index} `);
const base = new FakeGuest().put("state", [0, 1], text("state")).put("memory", range(70), text("base"));
const one = base.put("memory", [3, 100_000], text("one")).put("disk", [2 ** 28 - 1], text("disk"));
const two = one.zero("memory", [4]).put("disk", [0], text("two"));

test("a store in format 1 opens, can be added to, and can be collected", async () => {
  const world = new World(new MemoryBlobs());
  const objects: Record<string, string> = JSON.parse(await readFile(new URL("format-1.json", import.meta.url), "utf8"));
  for (const [name, bytes] of Object.entries(objects)) await world.blobs.put(name, Buffer.from(bytes, "base64"));
  const { repository } = world;

  await world.tidy();
  await world.expectSound();
  expect(await world.ids(original)).toEqual(["11111111-3", "11111111-2"]);
  const labelled = await repository.find(original, { at: "2030-01-01T00:00:01Z" });
  expect(labelled).toMatchObject({ defaults: { env: { A: "1" } }, info: { label: "first", cause: "Manual", needs } });
  await world.expectRestores(labelled, one);
  await world.expectRestores(await repository.newest(original), two);
  await world.expectRestores(await repository.newest(forked), two.diskOnly());
  expect(await world.ids(deleted)).toEqual([]);
  expect(Buffer.concat(await gather(repository.images.read(needs.images.root))).toString()).toBe("r");

  const { commit } = await world.start({ session: original, run: 2, from: two });
  await world.expectRestores(await commit(one), one);
  await world.expectFreedWith([original, forked]);
});
