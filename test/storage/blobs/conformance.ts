import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import type { BlobListing, BlobStore } from "../../../src/storage/blobs/blobs.ts";

const bytes = (text: string) => Buffer.from(text);

export async function namesIn(blobs: BlobStore, listing: BlobListing): Promise<string[]> {
  const names = [];
  for await (const { name } of blobs.list(listing)) names.push(name);
  return names;
}

/** What every `BlobStore` does. `open` gives an empty one. */
export function describeBlobStore(title: string, open: () => Promise<BlobStore>): void {
  async function holding(...names: string[]): Promise<BlobStore> {
    const blobs = await open();
    await Promise.all(names.map((name) => blobs.put(name, bytes(name))));
    return blobs;
  }

  describe(title, () => {
    test("gives back what was last put, from nothing to 16 MiB", async () => {
      const blobs = await open();
      expect(await blobs.get("a/b")).toBeUndefined();
      for (const contents of [bytes("one"), randomBytes(16 * 2 ** 20), bytes("")]) {
        await blobs.put("a/b", contents);
        expect((await blobs.get("a/b"))?.equals(contents)).toBe(true);
      }
    });

    test("reads a range, and cuts it short at the end", async () => {
      const blobs = await holding("0123456789");
      const read = async (offset: number, length: number) =>
        (await blobs.get("0123456789", { offset, length }))?.toString();
      expect([await read(0, 1), await read(2, 3), await read(8, 5)]).toEqual(["0", "234", "89"]);
      expect([await read(3, 0), await read(10, 1), await read(50, 5)]).toEqual(["", "", ""]);
      expect(await blobs.get("missing", { offset: 0, length: 1 })).toBeUndefined();
      expect(await blobs.get("missing", { offset: 0, length: 0 })).toBeUndefined();
    });

    test("lets one of many rivals create a name, and again once it is deleted", async () => {
      const blobs = await open();
      for (const round of ["first", "second"]) {
        const won = await Promise.all(Array.from({ length: 8 }, (_, n) => blobs.create("a/b", bytes(round + n))));
        expect(won.filter(Boolean)).toHaveLength(1);
        expect(await blobs.create("a/b", bytes("late"))).toBe(false);
        expect(await blobs.get("a/b")).toEqual(bytes(round + won.indexOf(true)));
        await blobs.delete("a/b");
      }
    });

    test("deletes only what is named, and does not mind what is missing", async () => {
      const blobs = await holding("a/b", "a/c");
      await Promise.all([blobs.delete("a/b"), blobs.delete("a/b"), blobs.delete("x/y/z")]);
      expect(await blobs.get("a/b")).toBeUndefined();
      expect(await namesIn(blobs, { prefix: "a/" })).toEqual(["a/c"]);
    });

    test("lists at any depth in byte order, from any point and up to a limit", async () => {
      const names = ["t/0", "t/a/1", "t/a/2/x", "t/a/2/y", "t/a/3", "t/a0", "t/b/c/d", "t/z"];
      const blobs = await holding(...names, "s/x", "t0/x", "u");
      expect(await namesIn(blobs, { prefix: "t/" })).toEqual(names);
      for (const after of [...names, "a", "t/", "t/a/0/gone", "t/a/2/xx", "t/c", "v"]) {
        const expected = names.filter((name) => name > after);
        expect(await namesIn(blobs, { prefix: "t/", after }), after).toEqual(expected);
        expect(await namesIn(blobs, { prefix: "t/", after, limit: 2 }), after).toEqual(expected.slice(0, 2));
      }
      expect(await namesIn(blobs, { prefix: "t/", limit: 0 })).toEqual([]);
      expect(await namesIn(blobs, { prefix: "none/" })).toEqual([]);
    });

    test("lists what lies beyond folders that have been emptied", async () => {
      const emptied = Array.from({ length: 20 }, (_, n) => `t/a/${n}/x`);
      const blobs = await holding(...emptied, "t/a/z/x", "t/b");
      await Promise.all(emptied.map((name) => blobs.delete(name)));
      expect(await namesIn(blobs, { prefix: "t/", limit: 1 })).toEqual(["t/a/z/x"]);
    });

    test("lists each blob's size and time", async () => {
      const listed = [];
      for await (const info of (await holding("a/four")).list({ prefix: "a/" })) listed.push(info);
      expect(listed).toEqual([{ name: "a/four", sizeBytes: 6, modifiedMs: expect.closeTo(Date.now(), -6) }]);
    });

    test("names the folders directly in a prefix", async () => {
      const blobs = await holding("t/a/1", "t/a/2", "t/b/c/d", "t/file", "u/v/w");
      expect((await blobs.folders("t/")).sort()).toEqual(["a", "b"]);
      expect((await blobs.folders("")).sort()).toEqual(["t", "u"]);
      expect(await blobs.folders("none/")).toEqual([]);
    });

    test("keeps a write whose folder is being emptied", async () => {
      const blobs = await open();
      const churn = async (name: string) => {
        for (let round = 0; round < 15; round++) {
          await blobs.put(name, bytes(name));
          expect(await blobs.get(name)).toEqual(bytes(name));
          await blobs.delete(name);
        }
      };
      await Promise.all(["a/b/c/1", "a/b/c/2", "a/b/d/3"].map(churn));
    });

    test("refuses a name that is not one", async () => {
      const blobs = await open();
      for (const name of ["", "a/../b", "./a", "/a", "a/", "a//b", "A", "a_b"]) {
        await expect(blobs.put(name, bytes("x")), name).rejects.toThrow("not a name");
        await expect(blobs.get(name), name).rejects.toThrow("not a name");
        await expect(blobs.delete(name), name).rejects.toThrow("not a name");
      }
      await expect(namesIn(blobs, { prefix: "a" })).rejects.toThrow("not a folder");
      await expect(blobs.folders("a/../")).rejects.toThrow("not a folder");
    });
  });
}
