import { readFile, rename, rm, writeFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { KeyRef } from "../../../src/resources/key-ref.ts";
import type { BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { generateKeyList } from "../../../src/storage/keys/providers/key-list.ts";
import { KeyRecords } from "../../../src/storage/keys/records.ts";
import { serveDouble } from "../../support/service.ts";
import { newKeyFile, scratchKeys, stateOf } from "./harness.ts";
import { badKeyRefs, goodKeyRefs } from "./key-refs.ts";

const first = "keys/acme/0000000001";
const second = "keys/acme/0000000002";
const minuteMs = 60_000;

/** The tenant `acme`, with a data key under a key of its own. */
async function underOwnKey() {
  const [storage, own] = await Promise.all([scratchKeys(), newKeyFile()]);
  const { path } = own.file;
  const dataKey = await storage.keys.ensure("acme", own);
  return {
    ...storage,
    own,
    dataKey,
    revoke: () => rename(path, `${path}.away`),
    giveBack: () => rename(`${path}.away`, path),
  };
}

/** A test double: the same store, with some of its calls replaced. */
const altered = (blobs: BlobStore, calls: Partial<BlobStore>): BlobStore => Object.assign(Object.create(blobs), calls);

test("a key is named in exactly one way", () => {
  for (const ref of goodKeyRefs) expect(KeyRef.parse(ref)).toMatchObject(ref);
  expect(badKeyRefs.filter((ref) => KeyRef.safeParse(ref).success)).toEqual([]);
});

describe("a data key", () => {
  test("is put back into a store that has lost it", async () => {
    const { keys, reopen, blobs } = await scratchKeys();
    const dataKey = await keys.ensure("acme", undefined);
    await blobs.delete(first);
    expect(await stateOf(keys)).toBe("available");
    expect(await reopen().open("acme")).toEqual(dataKey);
  });

  test("is made by ensure alone, once for each tenant, even among rivals", async () => {
    const { keys, reopen, stored, blobs } = await scratchKeys();
    expect(await stateOf(keys)).toBe("available");
    await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_unavailable" });
    expect(await stored()).toEqual([]);

    const made = await Promise.all([1, 2, 3, 4].map(() => reopen().ensure("acme", undefined)));
    const dataKey = await keys.open("acme");
    expect(made).toEqual([dataKey, dataKey, dataKey, dataKey]);
    expect(dataKey).toHaveLength(32);
    expect(await keys.ensure("other", undefined)).not.toEqual(dataKey);
    for (const form of ["base64", "hex"] as const)
      expect(`${await blobs.get(first)}`).not.toContain(dataKey.toString(form));
  });

  test("is not replaced by a rival that stalled while it was made and rewrapped", async () => {
    const { keys, reopen, blobs, stored } = await scratchKeys();
    let dataKey;
    async function create(name: string, bytes: Uint8Array) {
      dataKey = await keys.ensure("acme", undefined);
      await keys.check("acme", await newKeyFile());
      return blobs.create(name, bytes);
    }
    expect(await reopen({ blobs: altered(blobs, { create }) }).ensure("acme", undefined)).toEqual(dataKey);
    await keys.check("acme", undefined);
    expect(await stored()).toEqual([second]);
  });

  test("whose record has any bit flipped is unavailable, and is not made anew", async () => {
    const { keys, blobs, own, stored } = await underOwnKey();
    const bytes = Buffer.from((await blobs.get(first)) ?? "");
    for (let at = 0; at < bytes.length; at += 23) {
      await blobs.put(
        first,
        bytes.map((byte, index) => (index === at ? byte ^ 1 : byte)),
      );
      expect(await keys.check("acme", own)).toEqual({
        state: "unavailable",
        message: expect.stringContaining("damaged"),
      });
    }
    await expect(keys.ensure("acme", own)).rejects.toMatchObject({ code: "key_unavailable" });
    expect(await stored()).toEqual([first]);
  });
});

describe("a change of key", () => {
  test("rewraps, after which only the new key counts", async () => {
    const { keys, dataKey, revoke, stored } = await underOwnKey();
    const next = await newKeyFile();
    expect(await stateOf(keys, next)).toBe("available");
    await revoke();
    expect(await keys.open("acme")).toEqual(dataKey);
    expect(await stored()).toEqual([second]);
    await rm(next.file.path);
    expect(await stateOf(keys, next)).toBe("revoked");
  });

  test("to one that is missing is no revocation, and leaves the data readable", async () => {
    const { keys, own, dataKey, stored } = await underOwnKey();
    const broken = { file: { path: `${own.file.path}.typo` } };
    expect(await keys.check("acme", broken)).toEqual({
      state: "unavailable",
      message: expect.stringContaining(".typo"),
    });
    expect(await keys.ensure("acme", broken)).toEqual(dataKey);
    expect(await stateOf(keys, own)).toBe("available");
    expect(await stored()).toEqual([first]);
  });

  test("does not get round a revocation, and completes once the old key is back", async () => {
    const { keys, dataKey, revoke, giveBack, clock } = await underOwnKey();
    const next = await newKeyFile();
    await revoke();
    expect(await stateOf(keys, next)).toBe("revoked");
    clock.advance(5 * minuteMs);
    expect(await keys.check("acme", next)).toEqual({ state: "revoked", message: expect.stringContaining("to change") });
    await giveBack();
    expect(await stateOf(keys, next)).toBe("available");
    await revoke();
    expect(await keys.open("acme")).toEqual(dataKey);
  });

  test("follows the same key to another place", async () => {
    const { keys, own, dataKey, revoke } = await underOwnKey();
    const moved = await newKeyFile(await readFile(own.file.path, "utf8"));
    await revoke();
    expect(await stateOf(keys, moved)).toBe("available");
    expect(await keys.open("acme")).toEqual(dataKey);
  });

  test("back to the installation's must be asked for", async () => {
    const { keys, dataKey, revoke, giveBack } = await underOwnKey();
    expect(await stateOf(keys, undefined)).toBe("available");
    await revoke();
    expect(await stateOf(keys, undefined)).toBe("revoked");
    await giveBack();
    expect(await stateOf(keys, { installation: {} })).toBe("available");
    await revoke();
    expect(await keys.open("acme")).toEqual(dataKey);
  });

  test("of the installation moves the tenants that have none of their own", async () => {
    const { keys, reopen, defaultKey, stored } = await underOwnKey();
    const dataKey = await keys.ensure("plain", undefined);
    const later = reopen({ defaultKey: { ...(await newKeyFile()), previous: defaultKey } });
    await Promise.all(["acme", "plain"].map((tenant) => later.check(tenant, undefined)));
    await rm(defaultKey.file.path);
    expect(await later.open("plain")).toEqual(dataKey);
    expect(await stored()).toEqual([first, "keys/plain/0000000002"]);
  });
});

describe("a record under a key that the operator has not named", () => {
  test("has no token sent to its Vault", async () => {
    const { keys, blobs, own } = await underOwnKey();
    let calls = 0;
    const address = await serveDouble((_request, response) => (calls++, response.end()));
    const vault = { address, mount: "transit", key: "k", tokenFile: (await newKeyFile("hvs.dummy")).file.path };
    const records = new KeyRecords(blobs);
    const wrapped = { keyVersion: "1", ciphertext: "a b" };
    await records.add("acme", await records.newest("acme"), { key: { vault }, isDefault: false, wrapped });

    expect([await stateOf(keys, own), await stateOf(keys)]).toEqual(["unavailable", "unavailable"]);
    await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_unavailable" });
    expect(calls).toBe(0);
  });

  test("is not opened, though its key works, until that is given as previous", async () => {
    const { keys, own, named, dataKey, stored } = await underOwnKey();
    const next = await newKeyFile();
    named.length = 0;
    expect(await keys.check("acme", next)).toEqual({
      state: "unavailable",
      message: expect.stringContaining("previous"),
    });
    await expect(keys.ensure("acme", next)).rejects.toMatchObject({ code: "key_unavailable" });
    expect(await stateOf(keys, { ...next, previous: own })).toBe("available");
    expect(await keys.open("acme")).toEqual(dataKey);
    expect(await stored()).toEqual([second]);
  });

  test("is replaced in time, but only if it seals nothing", async () => {
    const { keys, reopen, named, clock, dataKey } = await underOwnKey();
    const empty = reopen({ holdsData: () => Promise.resolve(false) });
    named.length = 0;
    expect([await stateOf(keys), await stateOf(empty)]).toEqual(["unavailable", "unavailable"]);
    clock.advance(2 * minuteMs);
    expect([await stateOf(keys), await stateOf(empty)]).toEqual(["unavailable", "available"]);
    expect(await keys.open("acme")).not.toEqual(dataKey);
  });
});

describe("with the blob store down", () => {
  async function cutOff() {
    const storage = await underOwnKey();
    await rename(storage.directory, `${storage.directory}.away`);
    await writeFile(storage.directory, "");
    return storage;
  }

  test("a check goes by the record that it last read", async () => {
    const { keys, own } = await cutOff();
    expect(await stateOf(keys, await newKeyFile())).toBe("available");
    await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_unavailable" });
    await writeFile(own.file.path, generateKeyList());
    expect(await stateOf(keys, undefined)).toBe("revoked");
  });

  test("a check that has read none tries the key itself", async () => {
    const { reopen, own, revoke } = await cutOff();
    expect(await stateOf(reopen(), own)).toBe("available");
    await revoke();
    expect(await stateOf(reopen(), own)).toBe("revoked");
  });

  test("a check does not go by a record from long ago", async () => {
    const { keys, clock, revoke } = await cutOff();
    await revoke();
    clock.advance(60 * minuteMs);
    expect(await stateOf(keys, await newKeyFile())).toBe("available");
  });

  test("a check waits only a second for a store that is silent", async () => {
    const { reopen, blobs, clock, own } = await underOwnKey();
    const checking = stateOf(reopen({ blobs: altered(blobs, { get: () => new Promise(() => {}) }) }), own);
    clock.advance(1000);
    expect(await checking).toBe("available");
  });
});

describe("a name whose key is gone and that has no data", () => {
  test("gets a new data key, once every holder of the old one has had time to drop it", async () => {
    const { reopen, dataKey, revoke, clock, stored } = await underOwnKey();
    const keys = reopen({ holdsData: () => Promise.resolve(false) });
    await revoke();
    expect(await stateOf(keys)).toBe("revoked");
    clock.advance(minuteMs);
    expect(await stateOf(keys)).toBe("revoked");
    clock.advance(minuteMs);
    expect(await stateOf(keys)).toBe("available");
    expect(await keys.open("acme")).not.toEqual(dataKey);
    expect(await stored()).toEqual([`${first}.retired`, second]);
  });

  test("stays revoked while its Tenant names the revoked key", async () => {
    const { reopen, own, revoke, clock, stored } = await underOwnKey();
    const keys = reopen({ holdsData: () => Promise.resolve(false) });
    await revoke();
    await keys.check("acme", own);
    clock.advance(5 * minuteMs);
    expect(await stateOf(keys, own)).toBe("revoked");
    expect(await stored()).toEqual([first]);
  });
});
