import { expect, test } from "vitest";
import { openDirectoryBlobs } from "../../../src/storage/blobs/directory.ts";
import { gather } from "../../../src/storage/snapshots/ahead.ts";
import { patternedBytes } from "../../support/patterned-bytes.ts";
import { MiB } from "../../support/scale.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { digestOf, FakeGuest, needs, signal } from "./guest.ts";
import { Intercepted } from "./intercept.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { failsWith, newSession, tenant, World } from "./world.ts";

const small = Buffer.from("r");
const digest = needs.images.root;

async function* inPieces(bytes: Buffer) {
  for (let at = 0; at < bytes.length; at += 3_000_001) yield bytes.subarray(at, at + 3_000_001);
}

const ensure = ({ repository }: World, bytes: Buffer = small) =>
  repository.images.ensure(digestOf(bytes), () => inPieces(bytes));
const read = async ({ repository }: World, of = digest) =>
  digestOf(Buffer.concat(await gather(repository.images.read(of))));
const collect = ({ repository }: World) => repository.images.collect(signal);

test("an image of several chunks comes back whole, and is stored once", async () => {
  const world = new World(openDirectoryBlobs(await scratchFolder()));
  const image = patternedBytes(5 * MiB, 1);
  await Promise.all([ensure(world, image), ensure(world, image)]);
  await world.repository.images.ensure(digestOf(image), () => expect.unreachable());
  await collect(world);
  expect(await world.names("images/")).toHaveLength(3);
  expect(await read(world, digestOf(image))).toBe(digestOf(image));
});

test("bytes that are not the digest's are not stored", async () => {
  const world = new World(new MemoryBlobs());
  const ensuring = world.repository.images.ensure(digest, () => inPieces(Buffer.from("other")));
  await expect(ensuring).rejects.toEqual(failsWith("snapshot_failed"));
  await expect(read(world)).rejects.toEqual(failsWith("snapshot_corrupt"));
});

test("an image stays while a snapshot needs it, with no key, and goes two collections later", async () => {
  const world = new World(new MemoryBlobs());
  await ensure(world);
  await collect(world);
  const { session, commit } = await world.start();
  await commit(new FakeGuest());
  world.revoked = true;
  await collect(world);
  await collect(world);
  await world.repository.deleteSession(session);
  await collect(world);
  expect(await read(world)).toBe(digest);
  await collect(world);
  expect(await world.names("images/")).toEqual([]);
});

test.each(["manifest", "chunk-0"])("a flipped bit in its %s is reported by a read and by verify", async (part) => {
  const world = new World(new MemoryBlobs());
  await world.storeImages();
  const { info } = await (await world.start()).commit(new FakeGuest());
  await world.flipBit(
    (await world.names(`images/${digest}/`)).find((name) => name.endsWith(part))!,
    -1,
  );
  await expect(read(world)).rejects.toEqual(failsWith("snapshot_corrupt"));
  const { problems } = await world.repository.verify({ tenant }, signal);
  expect(problems).toMatchObject([{ object: expect.stringContaining(digest), snapshots: [info.id] }]);
});

test("an image that is wholly absent is reported, for the snapshots that need it", async () => {
  const world = new World(new MemoryBlobs());
  await world.storeImages();
  const snapshot = await (await world.start()).commit(new FakeGuest());
  await world.fork(snapshot, newSession(), 1, true);
  const object = `images/${needs.images.kernel}`;
  for (const name of await world.names(`${object}/`)) await world.blobs.delete(name);
  const { problems } = await world.repository.verify({ tenant }, signal);
  expect(problems).toEqual([{ object, message: "It is missing.", snapshots: [snapshot.info.id] }]);
});

test("an image that is asked for at any point of its removal outlasts that collection", async () => {
  for (let collecting = 1, more = true; more; collecting++) {
    for (let ensuring = 1, stalled = true; stalled; ensuring++) {
      const world = new World(new MemoryBlobs());
      const [node, collector] = [new Intercepted(world), new Intercepted(world)];
      await ensure(world);
      await collect(world);
      const collection = await collector.stallAt(collecting, () => collect(collector));
      const upload = await node.stallAt(ensuring, () => ensure(node));
      await collection.finish();
      await upload.finish();
      expect(await read(world)).toBe(digest);
      [more, stalled] = [collection.stalled, upload.stalled];
    }
  }
});
