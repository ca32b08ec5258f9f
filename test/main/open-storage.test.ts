import { existsSync } from "node:fs";
import { readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { openBlobs, openKeys } from "../../src/main/open-storage.ts";
import { readSettings } from "../../src/main/settings.ts";
import { systemClock, type Clock } from "../../src/resources/clock.ts";
import { keyHistory, tenantKind } from "../../src/resources/tenant.ts";
import { generateKeyList } from "../../src/storage/keys/providers/key-list.ts";
import { openSqliteStore } from "../../src/storage/store/sqlite/sqlite-store.ts";
import { newKeyFile } from "../storage/keys/harness.ts";
import { template, World } from "../storage/snapshots/world.ts";
import { ManualClock } from "../support/manual-clock.ts";
import { scratchFolder } from "../support/scratch.ts";
import { storageIn } from "../support/storage.ts";

async function open(environment: NodeJS.ProcessEnv, clock: Clock = systemClock) {
  const settings = readSettings(environment, "/");
  const blobs = await openBlobs(settings);
  const store = openSqliteStore(":memory:", clock);
  onTestFinished(() => store.close());
  return { blobs, store, keys: await openKeys(settings, { store, blobs, clock, logger: pino({ level: "silent" }) }) };
}

describe("the home's key", () => {
  test("is generated once, for its owner alone", async () => {
    const home = await scratchFolder();
    const { keyFile } = await storageIn(home);
    const generated = await readFile(keyFile, "utf8");
    await storageIn(home);
    expect(await readFile(keyFile, "utf8")).toBe(generated);
    expect((await stat(keyFile)).mode & 0o777).toBe(0o600);
  });

  test("stays revoked over a restart, until it is put back", async () => {
    const home = await scratchFolder();
    const before = await storageIn(home);
    const dataKey = await before.keys.ensure("acme", undefined);
    await before.revoke();
    const { keys, keyFile } = await storageIn(home);
    expect(existsSync(keyFile)).toBe(false);
    expect(await keys.check("acme", undefined)).toMatchObject({ state: "revoked" });
    await before.giveBack();
    expect(await keys.open("acme")).toEqual(dataKey);
  });

  test("is made anew if nothing was ever under it", async () => {
    const home = await scratchFolder();
    await (await storageIn(home)).revoke();
    expect(await (await storageIn(home)).keys.check("acme", undefined)).toEqual({ state: "available" });
  });

  test("is made at a first start with the blob store down, but at no later one", async () => {
    const home = await scratchFolder();
    await writeFile(join(home, "blobs"), "");
    const { keyFile } = await storageIn(home);
    await rm(keyFile);
    await storageIn(home);
    expect(existsSync(keyFile)).toBe(false);
  });

  test("need not be named for another to take its place", async () => {
    const home = await scratchFolder();
    const dataKey = await (await storageIn(home)).keys.ensure("acme", undefined);
    const { keys } = await open({ SPACE_HOME: home, SPACE_KEY_FILE: (await newKeyFile()).file.path });
    expect(await keys.open("acme")).toEqual(dataKey);
  });

  test("moves with the home", async () => {
    const folder = await scratchFolder();
    const dataKey = await (await storageIn(join(folder, "old"))).keys.ensure("acme", undefined);
    await rename(join(folder, "old"), join(folder, "new"));
    expect(await (await storageIn(join(folder, "new"))).keys.open("acme")).toEqual(dataKey);
  });
});

test("a tenant's own key opens while its Tenant names it, or remembers having named it", async () => {
  const { keys, store } = await open({ SPACE_HOME: await scratchFolder() });
  const own = await newKeyFile();
  const dataKey = await keys.ensure("acme", own);
  await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_unavailable" });

  const tenant = await store.create(tenantKind, { metadata: { name: "acme" }, spec: { encryption: own } });
  expect(await keys.open("acme")).toEqual(dataKey);
  const noted = await store.updateStatus(tenantKind, { ...tenant, status: { conditions: [], ...keyHistory(tenant) } });
  await store.update(tenantKind, { ...noted, spec: { encryption: await newKeyFile() } });
  expect(await keys.open("acme")).toEqual(dataKey);
});

test("a key file that is named is never generated", async () => {
  const home = await scratchFolder();
  const { keys } = await open({ SPACE_HOME: home, SPACE_KEY_FILE: join(home, "named") });
  expect(await keys.check("acme", undefined)).toMatchObject({ state: "revoked" });
  expect(["named", "encryption-key"].filter((name) => existsSync(join(home, name)))).toEqual([]);
});

test("a data key is kept for as long as the repository holds anything of its tenant", async () => {
  const [home, clock] = [await scratchFolder(), new ManualClock()];
  const { blobs, keys } = await open({ SPACE_HOME: home }, clock);
  const world = new World(blobs);
  await keys.ensure("acme", undefined);
  const { session, commit } = await world.start({ base: template });
  await commit(template);
  world.revoked = true;
  await writeFile(join(home, "encryption-key"), generateKeyList());
  await keys.check("acme", undefined);
  clock.advance(5 * 60_000);
  expect(await keys.check("acme", undefined)).toMatchObject({ state: "revoked" });
  await world.repository.deleteSession(session);
  await world.tidy();
  expect(await keys.check("acme", undefined)).toEqual({ state: "available" });
});

test("a key record that is missing beside snapshots is an outage, and no other data key is made", async () => {
  const settings = { SPACE_HOME: await scratchFolder() };
  const { blobs, keys: earlier } = await open(settings);
  const world = new World(blobs);
  await earlier.ensure("acme", undefined);
  const { session, commit } = await world.start();
  await commit(template);
  await blobs.delete("keys/acme/0000000001");
  const { keys } = await open(settings);
  expect(await keys.check("acme", undefined)).toMatchObject({
    state: "unavailable",
    message: expect.stringContaining("Restore keys/"),
  });
  await expect(keys.ensure("acme", undefined)).rejects.toMatchObject({ code: "key_unavailable" });
  expect(await world.names("keys/")).toEqual([]);

  await world.expectFreedWith([session]);
  expect(await keys.ensure("acme", undefined)).toHaveLength(32);
});

test("the storage settings are read", () => {
  const environment = { SPACE_S3_BUCKET: "b", SPACE_S3_PREFIX: "/a//b", SPACE_DEFAULT_KEY: '{"secret":{"name":"s"}}' };
  expect(readSettings(environment, "/")).toMatchObject({
    s3: { bucket: "b", prefix: "a/b/", pathStyle: false, createBucket: false, credentials: undefined },
    defaultKey: { secret: { name: "s", key: "key" } },
    upkeepSeconds: 300,
  });
});

test.each([
  [{ SPACE_S3_ENDPOINT: "http://127.0.0.1:1" }, "set SPACE_S3_BUCKET too"],
  [{ SPACE_S3_BUCKET: "b", SPACE_S3_ACCESS_KEY_ID: "id" }, "or neither"],
  [{ SPACE_DEFAULT_KEY: "{}" }, "exactly one"],
  [{ SPACE_DEFAULT_KEY: '{"installation":{}}' }, "Name a file"],
  [{ SPACE_DEFAULT_KEY: '{"file":{"path":"/a"}}', SPACE_KEY_FILE: "/b" }, "not both"],
])("the settings %j are refused", (environment, message) => {
  expect(() => readSettings(environment, "/")).toThrow(message);
});
