import { describe, expect, test } from "vitest";
import { generateApiKey, installOperatorKey } from "../../../src/control-plane/api/api-keys.ts";
import { apiKeyKind } from "../../../src/resources/api-key.ts";
import { laggingStore, stubSilentProcess } from "./doubles.ts";
import { openTerminal, startApi, startBackend, startReplica, type TestApi } from "./harness.ts";

const create = "POST /v1/keys";
const statusWith = async (api: TestApi, key: string) => (await api.call("GET /v1/sandboxes", { key })).status;
const inAnHour = (api: TestApi) => new Date(api.clock.now() + 3600_000).toISOString();

test("a key's secret is shown once, works at once, and is kept nowhere", async () => {
  const api = await startApi();
  const headers = { "idempotency-key": "once" };
  const first = await api.call(create, { headers });
  const { secret, ...shown } = first.body;
  expect(shown).toMatchObject({ tenant: "default", scope: "write", expiresAt: null });
  expect(first.headers.get("cache-control")).toBe("no-store");
  expect(await statusWith(api, secret)).toBe(200);

  expect((await api.call(create, { headers })).body).toEqual(shown);
  expect((await api.call(`GET ${first.headers.get("location")}`)).body).toEqual(shown);
  const listing = (await api.call("GET /v1/keys")).body;
  expect(listing.items).toContainEqual(shown);
  expect(JSON.stringify(listing)).not.toMatch(/sha256|secret/);
  expect(JSON.stringify([await api.store.list(apiKeyKind), api.log])).not.toContain(secret.slice(-43));
});

test("an admin manages its tenant's keys, up to its own scope", async () => {
  const api = await startApi();
  const key = await api.addKey("default", "admin");
  const made = await api.call(create, { key, json: { name: "ci", scope: "admin" } });
  expect(made.body).toMatchObject({ name: "default.ci", scope: "admin" });
  expect((await api.call(create, { key, json: { name: "ci" } })).body.code).toBe("already_exists");
  expect((await api.call(create, { key, json: { scope: "operator" } })).body).toMatchObject({
    code: "forbidden",
    errors: [{ field: "scope" }],
  });
  expect((await api.call("PATCH /v1/keys/ci", { key, json: { scope: "operator" } })).status).toBe(400);
  expect((await api.call("PATCH /v1/keys/first-operator", { key, json: { expiresAt: null } })).status).toBe(403);
  expect((await api.call("DELETE /v1/keys/first-operator", { key })).status).toBe(403);
  expect((await api.call(create, { key: await api.addKey("default", "write") })).status).toBe(403);

  expect((await api.call("DELETE /v1/keys/ci", { key })).status).toBe(204);
  expect(await statusWith(api, made.body.secret)).toBe(401);
});

test("an operator manages any tenant's keys, however long their names", async () => {
  const api = await startApi();
  const [tenant, name] = ["t".repeat(63), "k".repeat(63)];
  expect((await api.call(create, { json: { tenant, name } })).body.errors).toMatchObject([{ field: "tenant" }]);
  await api.call("POST /v1/tenants", { json: { name: tenant } });
  const { secret } = (await api.call(create, { json: { tenant, name } })).body;

  expect((await api.call("GET /v1/keys")).body.items).toHaveLength(2);
  expect((await api.call(`GET /v1/keys?tenant=${tenant}`)).body.items).toMatchObject([{ name: `${tenant}.${name}` }]);
  expect((await api.call(`DELETE /v1/keys/${tenant}.${name}`)).status).toBe(204);
  expect(await statusWith(api, secret)).toBe(401);
});

test.each(["2020-01-01T00:00:00Z", "tomorrow"])("an expiry of %s is refused", async (expiresAt) => {
  const api = await startApi();
  const { body } = await api.call(create, { json: { expiresAt } });
  expect(body).toMatchObject({ status: 400, errors: [{ field: "expiresAt" }] });
});

test("a key that expires can make nothing outlive it", async () => {
  const api = await startApi();
  const expiresAt = inAnHour(api);
  const key = (await api.call(create, { json: { name: "brief", scope: "admin", expiresAt } })).body.secret;
  const later = new Date(Date.parse(expiresAt) + 1000).toISOString();
  const refused = { status: 403, errors: [{ field: "expiresAt" }] };
  expect((await api.call(create, { key, json: { expiresAt: later } })).body).toMatchObject(refused);
  expect((await api.call("PATCH /v1/keys/brief", { key, json: { expiresAt: later } })).body).toMatchObject(refused);
  expect((await api.call("PATCH /v1/keys/brief", { key, json: { expiresAt: null } })).body).toMatchObject(refused);
  expect((await api.call("PATCH /v1/keys/brief", { key, json: { labels: { a: "b" } } })).status).toBe(200);
  expect((await api.call(create, { key })).body).toMatchObject({ expiresAt });
});

test("the first key stays revoked when a replica starts, until its secret is changed", async () => {
  const api = await startApi();
  expect((await api.call("DELETE /v1/keys/first-operator")).status).toBe(202);
  await installOperatorKey(api.store, api.operatorKey);
  expect(await statusWith(api, api.operatorKey)).toBe(401);
  const next = generateApiKey();
  await installOperatorKey(api.store, next);
  await expect.poll(() => statusWith(api, next)).toBe(200);
});

test("the first key stays revoked when its tenant has been deleted", async () => {
  const api = await startApi();
  await api.call("POST /v1/tenants", { json: { name: "default" } });
  const key = await api.addKey("acme", "operator");
  expect((await api.call("DELETE /v1/tenants/default", { key })).status).toBe(204);
  await installOperatorKey(api.store, api.operatorKey);
  expect((await api.call("GET /v1/keys/first-operator", { key })).body.expiresAt).toMatch(/^1970/);
  expect(await statusWith(api, api.operatorKey)).toBe(401);
});

describe("open streams", () => {
  async function openStreams(api: TestApi, key: string) {
    await api.call("POST /v1/sandboxes", { json: { name: "box" } });
    const calls = stubSilentProcess(api.guest);
    const output = await api.send("GET /v1/sandboxes/box/processes/sh/output", { key });
    const { notice } = await openTerminal(api, key);
    await api.send("GET /v1/sandboxes/box/processes/sh/output");
    await expect.poll(() => calls).toHaveLength(3);
    async function expectEnded(why: string) {
      expect(await output.text()).toMatch(new RegExp(`^event: error\n.*"unauthenticated".*${why}`, "m"));
      expect(await notice).toMatchObject({ type: "error", problem: { code: "unauthenticated" } });
      // The operator's stream goes on.
      expect(calls.filter(({ signal }) => !signal.aborted)).toHaveLength(1);
      expect(await statusWith(api, key)).toBe(401);
    }
    return { calls, expectEnded };
  }

  test("end when their key is revoked through another replica", async () => {
    const backend = await startBackend();
    const [a, b] = [await startReplica(backend), await startReplica(backend)];
    const { expectEnded } = await openStreams(b, await a.addKey("default", "write"));
    await a.call("DELETE /v1/keys/write");
    await expectEnded("revoked");
  });

  test("end when their key expires, and not before", async () => {
    const api = await startApi();
    const { secret } = (await api.call(create, { json: { name: "brief", expiresAt: inAnHour(api) } })).body;
    const { calls, expectEnded } = await openStreams(api, secret);
    api.clock.advance(1800_000);
    await api.call("PATCH /v1/keys/brief", { json: { expiresAt: inAnHour(api) } });
    await expect.poll(() => api.clock.pendingMs).toContain(3600_000);
    api.clock.advance(3600_000 - 1);
    expect(calls.some(({ signal }) => signal.aborted)).toBe(false);
    api.clock.advance(1);
    await expectEnded("expired");
  });

  test("end when a key is revoked that the mirror never showed", async () => {
    const backend = await startBackend();
    const lag = laggingStore(backend.store);
    const api = await startReplica(backend, { store: lag.store });
    await api.call("POST /v1/sandboxes", { json: { name: "box" } });
    lag.stall();
    const { expectEnded } = await openStreams(api, await api.addKey("default", "write"));
    await api.call("DELETE /v1/keys/write");
    api.passWait();
    await expectEnded("revoked");
  });
});

test("wrong keys cost the store a bounded number of reads, and good ones none", async () => {
  const backend = await startBackend();
  const lag = laggingStore(backend.store);
  const api = await startReplica(backend, { store: lag.store });
  async function flood(count: number, keyFor: (index: number) => string) {
    lag.reads = 0;
    const send = (_: unknown, index: number) => api.call("POST /v1/sandboxes/box/exec", { key: keyFor(index) });
    const replies = await Promise.all(Array.from({ length: count }, send));
    return { reads: lag.reads, statuses: [...new Set(replies.map(({ status }) => status))].sort() };
  }

  const plausible = generateApiKey("default.ci");
  expect(await flood(20, () => generateApiKey())).toEqual({ reads: 0, statuses: [401] });
  expect(await flood(20, () => plausible)).toEqual({ reads: 1, statuses: [401] });
  expect(await flood(80, (index) => generateApiKey(`default.k${index}`))).toEqual({ reads: 49, statuses: [401, 429] });
  expect(await flood(20, () => api.operatorKey)).toEqual({ reads: 0, statuses: [400] });
});
