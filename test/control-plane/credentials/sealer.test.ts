import { createHash } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { holdsSealedValues } from "../../../src/control-plane/credentials/holds-sealed.ts";
import { contextOf, openSealer, SealBroken, sealerUnder } from "../../../src/control-plane/credentials/sealer.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { credentialKind, type CredentialSpec } from "../../../src/resources/credential.ts";
import { tenantKind } from "../../../src/resources/tenant.ts";
import { openSqliteStore } from "../../../src/storage/store/sqlite/sqlite-store.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scratchStorage } from "../../support/storage.ts";
import fixture from "./format-1.json" with { type: "json" };

const hosts = ["a.example.com", "*.b.example.com"];
const oauth = { clientId: "id", authorizationUrl: "https://login.test/in", tokenUrl: "https://login.test/token" };
const contextFor = (spec: Partial<CredentialSpec> = {}, name = "a") =>
  contextOf({ metadata: { name }, spec: { hosts, ...spec } });

async function setUp() {
  const storage = await scratchStorage();
  const store = openSqliteStore(":memory:", systemClock);
  onTestFinished(() => store.close());
  return { ...storage, store, sealer: openSealer(storage.keys, store) };
}

test("a value opens only for its tenant, name, hosts and endpoints, and only unchanged", async () => {
  const { sealer } = await setUp();
  const sealed = await sealer.seal("ours", contextFor({ oauth }), "dummy ✓");
  const respelt = contextFor({ hosts: ["*.B.example.com", "a.example.com."], oauth: { ...oauth, scopes: ["more"] } });
  expect(await sealer.open("ours", respelt, sealed)).toBe("dummy ✓");
  expect(await sealer.seal("ours", contextFor({ oauth }), "dummy ✓")).not.toBe(sealed);

  await sealer.seal("theirs", "", "");
  await expect(sealer.open("theirs", contextFor({ oauth }), sealed)).rejects.toThrow(SealBroken);
  for (const context of [
    contextFor(),
    contextFor({ oauth }, "b"),
    contextFor({ oauth, hosts: [...hosts, "c.example.com"] }),
    contextFor({ oauth: { ...oauth, tokenUrl: "https://other.test/token" } }),
  ]) {
    await expect(sealer.open("ours", context, sealed)).rejects.toThrow(SealBroken);
  }
  for (const damaged of ["v1.", sealed.slice(0, -8), sealed.replace("v1.", "v1.AAAA"), sealed.replace("v1.", "v2.")]) {
    await expect(sealer.open("ours", contextFor({ oauth }), damaged)).rejects.toThrow(SealBroken);
  }
});

test("the key that a node is lent opens no value", async () => {
  const { sealer, keys } = await setUp();
  const sealed = await sealer.seal("ours", "", "dummy");
  await expect(sealerUnder((tenant) => keys.open(tenant)).open("ours", "", sealed)).rejects.toThrow(SealBroken);
});

test("a tenant's first value lies under the key that its Tenant names", async () => {
  const { sealer, store, blobs } = await setUp();
  const path = join(await scratchFolder(), "own.key");
  await store.create(tenantKind, { metadata: { name: "ours" }, spec: { encryption: { file: { path } } } });
  await expect(sealer.seal("ours", "", "dummy")).rejects.toMatchObject({ code: "key_revoked" });
  await writeFile(path, Buffer.alloc(32, 7).toString("base64"));
  await sealer.seal("ours", "", "dummy");
  expect((await blobs.get("keys/ours/0000000001"))?.toString()).toContain(path);
});

test("only a sealed value or an OAuth client keeps a lost data key from being replaced", async () => {
  const { store } = await setUp();
  const specs = { a: { secretRef: { name: "a", key: "a" } }, b: { sealed: "v1.AAAA" }, c: { oauth } };
  for (const [namespace, spec] of Object.entries(specs)) {
    await store.create(credentialKind, { metadata: { namespace, name: "a" }, spec: { hosts, ...spec } });
  }
  expect(await Promise.all(["a", "b", "c"].map((tenant) => holdsSealedValues(store, tenant)))).toEqual([
    false,
    true,
    true,
  ]);
});

// Never write this fixture anew: it stands for what installations have stored.
test("values of format 1 still open, from the key file on", async () => {
  const { sealer, blobs, keyFile } = await setUp();
  await writeFile(keyFile, fixture.keyFile);
  const record = JSON.stringify({
    version: 1,
    key: { file: { path: keyFile } },
    isDefault: true,
    wrapped: fixture.wrapped,
  });
  await blobs.create(
    "keys/ours/0000000001",
    Buffer.from(`${record}\n${createHash("sha256").update(record).digest("hex")}\n`),
  );
  expect(await sealer.open("ours", contextFor(), fixture.value)).toBe("dummy value");
  expect(await sealer.open("ours", contextFor({ oauth }), fixture.clientSecret)).toBe("dummy client secret");
});
