import { describe, expect, test } from "vitest";
import type { BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { gather } from "../../../src/storage/snapshots/ahead.ts";
import { pageBytes } from "../../../src/storage/snapshots/repository.ts";
import { KiB, MiB } from "../../support/scale.ts";
import { FakeGuest, needs, range, signal } from "./guest.ts";
import { failsWith, newSession, template, tenant, World } from "./world.ts";

const first = template.write("memory", [5, 70_000], 10).write("disk", [2 ** 28 - 1], 11);
const second = first.write("memory", [6], 12).zero("memory", [7, 70_000]);
const filled = (seed: number) => new FakeGuest().write("memory", range(64), seed);
const filledBytes = 64 * pageBytes;

/** What a repository does on any store. `open` gives an empty one. */
export function repositoryConformance(open: () => Promise<BlobStore>): void {
  const newWorld = async () => new World(await open());

  describe("snapshots", () => {
    test("each restores bit for bit, and says what it is", async () => {
      const world = await newWorld();
      const { session, commit, writer } = await world.start();
      expect([writer.parent, await world.repository.newest(session)]).toEqual([undefined, undefined]);
      const defaults = { user: "app", workdir: "/srv", env: { A: "1" } };
      const one = await commit(first);
      const two = await commit(second, { label: "good", cause: "Manual", defaults });

      expect(two).toMatchObject({ session, defaults, fileBytes: second.sizes });
      expect(two.info).toEqual({
        id: `${session.uid.slice(0, 8)}-3`,
        parent: one.info.id,
        createdAt: "2030-01-01T00:00:02.000Z",
        durable: true,
        storedBytes: expect.toSatisfy((bytes: number) => bytes > pageBytes && bytes < 3 * pageBytes),
        label: "good",
        cause: "Manual",
        diskOnly: false,
        needs,
      });
      expect([writer.parent, await world.repository.newest(session)]).toEqual([two, two]);
      expect(two.contentId).not.toBe(one.contentId);
      await world.expectRestores(one, first);
      await world.expectRestores(two, second);
    });

    test("one that spans several packs restores, and no pack passes 8 MiB", async () => {
      const world = await newWorld();
      const large = new FakeGuest().write("memory", range(2100), 1).write("disk", range(500, 0, 40_000), 2);
      await world.expectRestores(await (await world.start()).commit(large), large);
      const sizes = (await gather(world.blobs.list({ prefix: `snapshots/${tenant}/packs/` }))).map((p) => p.sizeBytes);
      expect(sizes).toHaveLength(2);
      expect(Math.max(...sizes)).toBeLessThanOrEqual(8 * MiB);
    });

    test("what a file lost by shrinking does not come back when it grows", async () => {
      const world = await newWorld();
      const { commit } = await world.start();
      const long = new FakeGuest().resize("state", MiB).write("state", range(100), 1);
      const grown = long.resize("state", 5000).resize("state", MiB);
      await commit(long);
      await commit(long.resize("state", 5000));
      await world.expectRestores(await commit(grown), grown);
    });

    test("pages out of order are refused, and leave the writer usable", async () => {
      const world = await newWorld();
      const { commit } = await world.start();
      const runs = [pageBytes, 0].map((offset) => ({ offset, data: Buffer.alloc(pageBytes, 1) }));
      const changes = { ...first.changesFrom(), disk: { sizeBytes: MiB, runs } };
      await expect(commit(first, { changes })).rejects.toEqual(failsWith("snapshot_failed"));
      await world.expectRestores(await commit(first), first);
    });

    test("they are listed newest first in pages, and found by id or time, across claims and holes", async () => {
      const world = await newWorld();
      const { repository } = world;
      const session = newSession();
      const taken = [];
      for (const run of [1, 2, 3]) {
        const { commit } = await world.start({ session, run });
        for (let count = 0; count < 6; count++) taken.unshift((await commit(new FakeGuest())).info);
      }
      for (const { id } of taken.splice(4, 3)) await repository.remove(session, id);

      const page = await repository.list(session, { limit: 10 });
      const rest = await repository.list(session, { limit: 5, after: page.next });
      expect([[...page.items, ...rest.items], rest.next]).toEqual([taken, undefined]);
      for (const info of taken.slice(2, 7).concat(taken.slice(-1))) {
        const later = new Date(Date.parse(info.createdAt) + 999).toISOString();
        for (const point of [{ snapshot: info.id }, { at: info.createdAt }, { at: later }]) {
          expect((await repository.find(session, point)).info).toEqual(info);
        }
      }
      const claim = `${session.uid.slice(0, 8)}-1`;
      for (const point of [{ at: "2030-01-01T00:00:00.999Z" }, { snapshot: claim }, { snapshot: "other-2" }]) {
        await expect(repository.find(session, point)).rejects.toEqual(failsWith("snapshot_not_found"));
      }
      await expect(repository.remove(session, claim)).rejects.toEqual(failsWith("snapshot_not_found"));
      await expect(repository.remove(session, taken[0]!.id)).rejects.toEqual(failsWith("conflict"));
      await expect(repository.list(session, { limit: 1, after: "x" })).rejects.toEqual(failsWith("invalid_cursor"));
    });

    test("time never goes backwards within a session", async () => {
      const { commit } = await (await newWorld()).start();
      const one = await commit(first);
      expect((await commit(second, { takenMs: 0 })).info.createdAt).toBe(one.info.createdAt);
    });

    test("a template's snapshot is stored once, counts for no session, and goes with its last user", async () => {
      const world = await newWorld();
      const runs = await Promise.all([1, 2].map(() => world.start({ base: template })));
      for (const snapshot of await Promise.all(runs.map(({ commit }) => commit(first)))) {
        expect(snapshot.info).toMatchObject({ parent: null, storedBytes: expect.toSatisfy((n) => n < 20 * KiB) });
        await world.expectRestores(snapshot, first);
      }
      expect((await world.tidy()).storedBytes).toBeLessThan(120 * pageBytes);
      const third = await world.start({ base: template });
      await third.commit(second, { base: { id: "template/1", read: () => expect.unreachable() } });
      await world.expectFreedWith([...runs, third].map(({ session }) => session));
      expect(await world.repository.tenants()).toEqual([]);

      await world.expectRestores(await (await world.start({ base: template })).commit(first), first);
      expect(await world.repository.tenants()).toEqual([tenant]);
    });
  });

  describe("fencing", () => {
    test("a later claim fences the earlier run, even after the history around it is gone (case 43)", async () => {
      const world = await newWorld();
      const stale = await world.start();
      const { session } = stale;
      await stale.commit(first);
      const next = await world.start({ session, run: 2, from: first });
      await world.repository.claim(session, 2);
      const newest = await next.commit(second);
      await world.tidy([session]);

      await expect(stale.commit(filled(1))).rejects.toEqual(failsWith("fenced"));
      await expect(world.repository.claim(session, 1)).rejects.toEqual(failsWith("fenced"));
      for (const run of [1, 3])
        await expect(world.repository.openWriter(session, run)).rejects.toEqual(failsWith("fenced"));
      expect(await world.ids(session)).toEqual([newest.info.id]);
    });

    test("a deleted session stays deleted after it has been collected", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start();
      const snapshot = await commit(first);
      await world.repository.deleteSession(session);
      expect([await world.repository.newest(session), await world.ids(session)]).toEqual([undefined, []]);
      await expect(world.fork(snapshot)).rejects.toEqual(failsWith("snapshot_not_found"));
      await world.expectFreedWith([session]);

      await expect(commit(second)).rejects.toEqual(failsWith("fenced"));
      await expect(world.repository.claim(session, 2)).rejects.toEqual(failsWith("fenced"));
      expect(await world.names()).toEqual([]);
    });

    test("of two writers in one run, the one that falls behind is fenced", async () => {
      const world = await newWorld();
      const one = await world.start();
      await (await world.start({ session: one.session })).commit(first);
      await expect(one.commit(second)).rejects.toEqual(failsWith("fenced"));
    });
  });

  describe("copies", () => {
    test("a fork stores no page, goes its own way, and is whole without its source", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start({ base: template });
      const source = await commit(first);
      await commit(first.write("memory", range(64, 1000), 1));
      const fork = await world.fork(source);
      expect(fork).toMatchObject({ contentId: source.contentId, info: { cause: "Fork", parent: source.info.id } });
      expect(fork.info.storedBytes).toBeLessThan(2 * KiB);
      const later = await (await world.start({ session: fork.session, from: first })).commit(second);

      const before = await world.tidy();
      await world.repository.deleteSession(session);
      expect(before.storedBytes - (await world.tidy()).storedBytes).toBeGreaterThan(filledBytes);
      await world.expectRestores(fork, first);
      await world.expectRestores(later, second);
      await expect(world.fork(fork, newSession("other"))).rejects.toEqual(failsWith("snapshot_not_found"));
    });

    test("a rewind keeps later history, fences the old run, and is done once for each request", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start();
      const [one, two] = [await commit(first), await commit(second)];
      const rewound = await world.fork(one, session, 2);
      expect(await world.fork(one, session, 2)).toEqual(rewound);
      expect(rewound.info.cause).toBe("Rewind");
      expect(await world.ids(session)).toEqual([rewound, two, one].map(({ info }) => info.id));
      await expect(commit(first)).rejects.toEqual(failsWith("fenced"));

      await (await world.start({ session, run: 2, from: first })).commit(second);
      await expect(world.fork(one, session, 2)).rejects.toEqual(failsWith("fenced"));
    });

    test("a disk-only copy holds no memory, and frees it once its source is gone", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start();
      const source = await commit(first);
      const copy = await world.fork(source, session, 2, true);
      expect([copy.info.diskOnly, copy.fileBytes]).toEqual([true, { disk: first.sizes.disk }]);
      expect(copy.contentId).not.toBe(source.contentId);
      expect((await world.tidy([session])).storedBytes).toBeLessThan(5 * pageBytes);
      await world.expectRestores(copy, first.diskOnly());
      const booted = await world.start({ session, run: 2, from: first.diskOnly() });
      await world.expectRestores(await booted.commit(second), second);
    });

    test("a label copy does not get in a writer's way", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start();
      await expect(world.repository.labelNewest(session, "none")).rejects.toEqual(failsWith("snapshot_not_found"));
      const one = await commit(first);
      const labelled = await world.repository.labelNewest(session, "keep");
      expect(labelled).toMatchObject({ contentId: one.contentId, info: { label: "keep", parent: one.info.id } });
      await world.tidy([session]);
      await world.expectRestores(await commit(second), second);
      await world.expectRestores(labelled, first);
    });
  });

  describe("tidy", () => {
    test("retention spares the recent, the labelled and the newest, and frees the rest", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start();
      const labelled = await commit(filled(1), { label: "keep" });
      await commit(filled(2));
      const [recent, newest] = [await commit(filled(3)), await commit(filled(4), { cause: "Pause" })];
      const policy = { retentionSeconds: new Map([[session.uid, 1]]), quotaBytes: undefined };
      await world.repository.tidy(tenant, policy, signal);
      expect(await world.ids(session)).toEqual([newest, recent, labelled].map(({ info }) => info.id));

      const { storedBytes, trimmed } = await world.tidy([session]);
      expect([Math.round(storedBytes / filledBytes), trimmed]).toEqual([2, new Map()]);
      await world.expectRestores(labelled, filled(1));
      await world.expectRestores(newest, filled(4));
    });

    test("at the quota the oldest history goes first, across sessions, and no more than it must", async () => {
      const world = await newWorld();
      const [a, b] = [await world.start(), await world.start()];
      for (const [seed, { commit }] of [a, b, a, a, b, b, a].entries()) await commit(filled(seed), { cause: "Idle" });
      expect((await world.tidy([], 0)).trimmed.size, "history that no Session names").toBe(0);
      const outcome = await world.tidy([a.session, b.session], 4.5 * filledBytes);
      expect(Object.fromEntries(outcome.trimmed)).toEqual({ [a.session.uid]: 2, [b.session.uid]: 1 });
      expect(outcome.storedBytes).toBeLessThan(4.5 * filledBytes);

      await world.tidy([a.session, b.session], 0);
      await world.expectRestores(await world.repository.newest(a.session), filled(6));
      await world.expectRestores(await world.repository.newest(b.session), filled(5));
    });

    test("while the key is away history stands still, and a tenant with no session left is still freed", async () => {
      const world = await newWorld();
      const { session, commit } = await world.start({ base: template });
      await commit(first);
      const fork = await world.fork(await commit(second));
      const names = await world.names();
      world.revoked = true;
      await world.tidy([session]);
      await world.tidy([session], 0);
      expect(await world.names()).toEqual(names);
      await world.repository.deleteSession(session);
      await world.tidy();

      world.revoked = false;
      await world.expectRestores(fork, second);
      world.revoked = true;
      await world.expectFreedWith([fork.session]);
    });
  });

  test("nothing that a guest or its user wrote can be found in the store", async () => {
    const world = await newWorld();
    const marker = "marker-5f1c9e";
    // Amid noise, so that compression alone would leave it as it is.
    const page = Buffer.from(first.pages.memory.get(5)!).fill(marker, 100, 100 + marker.length);
    const guest = first.put("memory", [1], () => page).put("disk", [1], () => page);
    const { commit } = await world.start({ base: guest });
    const defaults = { user: marker, env: { A: marker } };
    await commit(
      guest.put("memory", [2], () => page),
      { label: marker, defaults, needs: { ...needs, cpu: marker } },
    );
    const names = await world.names();
    expect(names).toHaveLength(5);
    for (const name of names) expect((await world.blobs.get(name))!.includes(marker), name).toBe(false);
  });
}
