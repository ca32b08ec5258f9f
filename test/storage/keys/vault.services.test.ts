import { writeFile } from "node:fs/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { KeyRef } from "../../../src/resources/key-ref.ts";
import { startVault, type TestVault } from "../../support/vault.ts";
import { describeKeyProvider } from "./conformance.ts";
import { scratchKeys, stateOf } from "./harness.ts";

let vault: TestVault;
beforeAll(async () => void (vault = await startVault()));
afterAll(() => vault?.stop());

describeKeyProvider("Vault Transit", async () => {
  const key = await vault.createKey();
  let version = 1;
  return {
    ref: key.ref,
    rotate: async () => (version = await key.rotate()),
    revocation: { revoke: key.revoke, giveBack: key.giveBack, retireOld: () => key.retireBelow(version) },
    outages: {
      sealed: () => vault.seal().then(() => vault.unseal),
      "an expired token": () => key.expireToken().then(() => key.renewToken),
      "an empty token file": () => writeFile(key.tokenFile, "").then(() => key.renewToken),
    },
  };
});

async function inUse() {
  const [key, storage] = await Promise.all([vault.createKey(), scratchKeys()]);
  const withChanges = (changes: object) => KeyRef.parse({ vault: { ...key.ref.vault, ...changes } });
  const allow = (path: string, capabilities: string[]) =>
    vault.call("PUT", `sys/policies/acl/${key.name}`, {
      policy: JSON.stringify({ path: { [path]: { capabilities } } }),
    });
  return { ...storage, key, withChanges, allow, dataKey: await storage.keys.ensure("acme", key.ref) };
}

test("a token that may create keys never brings a deleted one back", async () => {
  const { key, keys, allow } = await inUse();
  await allow("transit/*", ["create", "update", "read"]);
  await key.revoke();
  expect(await stateOf(keys, key.ref, "newcomer")).toBe("revoked");
  await expect(vault.call("GET", `transit/keys/${key.name}`)).rejects.toThrow("404");
});

test("a new key under the name of a deleted one is still a revocation", async () => {
  const { key, keys } = await inUse();
  await key.revoke();
  await vault.call("POST", `transit/keys/${key.name}`);
  expect(await stateOf(keys, key.ref)).toBe("revoked");
});

test("a key that lacks the version in use is an outage, as it is on a standby that lags", async () => {
  const { key, keys } = await inUse();
  await key.rotate();
  await keys.check("acme", key.ref);
  await key.revoke();
  await vault.call("POST", `transit/keys/${key.name}`);
  expect(await stateOf(keys, key.ref)).toBe("unavailable");
});

test("a mount that is missing is no revocation", async () => {
  const { keys, withChanges, allow } = await inUse();
  await allow("elsewhere/*", ["update"]);
  expect(await keys.check("newcomer", withChanges({ mount: "elsewhere" }))).toEqual({
    state: "unavailable",
    message: expect.stringContaining("HTTP 404"),
  });
});

test("no data key is put under a key that the token could not unwrap with", async () => {
  const { key, keys, allow, stored } = await inUse();
  await allow("transit/datakey/*", ["update"]);
  await keys.ensure("mover", undefined);
  expect(await stateOf(keys, key.ref, "mover")).toBe("unavailable");
  await expect(keys.ensure("newcomer", key.ref)).rejects.toMatchObject({ code: "key_unavailable" });
  expect(await stored()).toEqual(["keys/acme/0000000001", "keys/mover/0000000001"]);
});

test("a token that has expired can be replaced by one that is kept elsewhere", async () => {
  const { key, keys, withChanges, dataKey } = await inUse();
  const tokenFile = `${key.tokenFile}.next`;
  await writeFile(
    tokenFile,
    (await vault.call("POST", "auth/token/create", { policies: [key.name] })).auth.client_token,
  );
  await key.expireToken();
  expect(await stateOf(keys, withChanges({ tokenFile }))).toBe("available");
  expect(await keys.open("acme")).toEqual(dataKey);
});

test("a token file that holds some other secret is not sent", async () => {
  const { keys, withChanges, defaultKey } = await inUse();
  expect(await keys.check("newcomer", withChanges({ tokenFile: defaultKey.file.path }))).toEqual({
    state: "unavailable",
    message: expect.stringContaining("a token that Vault issued"),
  });
});
