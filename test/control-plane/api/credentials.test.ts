import { expect, test } from "vitest";
import { contextOf } from "../../../src/control-plane/credentials/sealer.ts";
import { credentialKind, placeholderOf } from "../../../src/resources/credential.ts";
import { receiptFor } from "../../../src/control-plane/api/services/receipt.ts";
import { startApi, startBackend, startReplica } from "./harness.ts";
import { clientOf, small } from "./session-harness.ts";

const value = "dummy-s3cret-value";
const open = { name: "github", hosts: ["api.example.com"], env: "GITHUB_TOKEN" };
const oauth = { issuer: "https://id.example.com", clientId: "app" };
const secretRef = { name: "github", key: "token" };

async function start() {
  const backend = await startBackend();
  const api = await startReplica(backend);
  const client = clientOf(api);
  const stored = async () => (await backend.store.get(credentialKind, { namespace: "default", name: "github" }))!;
  async function secret() {
    const credential = await stored();
    return credential.spec.sealed && backend.sealer.open("default", contextOf(credential), credential.spec.sealed);
  }
  return { backend, api, client, credentials: client.credentials, stored, secret };
}

test("a value is stored sealed, and is in no reply, object or log line", async () => {
  const { api, stored, secret } = await start();
  const headers = { "idempotency-key": "one" };
  const created = await api.call("POST /v1/credentials", { json: { ...open, value }, headers });
  expect(created).toMatchObject({
    status: 201,
    body: { ...open, source: "value", placeholder: placeholderOf("github") },
  });
  expect(await secret()).toBe(value);
  const { metadata, spec } = await stored();
  const guess = receiptFor("default", "one", { ...open, value })!.body;
  expect(Object.values(metadata.annotations!)).not.toContain(guess);

  const replies = [
    created,
    await api.call("GET /v1/credentials"),
    await api.call("GET /v1/credentials/github"),
    await api.call("PATCH /v1/credentials/github", { json: { value: `${value}\n` } }),
    await api.call("PATCH /v1/credentials/github", { json: { value: [value] } }),
    await api.call("POST /v1/credentials", {
      body: `{"value": ${value}}`,
      headers: { "content-type": "application/json" },
    }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([201, 200, 200, 400, 400, 400]);
  const shown = JSON.stringify([replies, api.log]);
  for (const hidden of [value.slice(0, 8), spec.sealed!, '"sealed']) expect(shown).not.toContain(hidden);
  expect(JSON.stringify(await stored())).not.toContain(value);
});

test("a create that is sent again gives the same credential, but not with another value", async () => {
  const { backend, credentials } = await start();
  const body = { hosts: open.hosts, value };
  const options = { idempotencyKey: "one" };
  const { uid } = await credentials.create(body, options);
  expect(await clientOf(await startReplica(backend)).credentials.create(body, options)).toMatchObject({ uid });
  const other = credentials.create({ ...body, value: "other" }, options);
  await expect(other).rejects.toMatchObject({ code: "idempotency_key_reused" });
});

test("a body with no source, two sources or a value that no header could hold is refused", async () => {
  const api = await startApi();
  const cases: [object, string][] = [
    [{}, "value"],
    [{ value, secretRef }, "secretRef"],
    [{ value, oauth }, "value"],
    [{ value, clientSecret: value }, "clientSecret"],
    [{ sealed: "copied" }, "sealed"],
    [{ value, hosts: ["*"] }, "hosts.0"],
    ...["", "a\r\nb", "a\0", " a", "a ", "señor", "a".repeat(16_385)].map((each): [object, string] => [
      { value: each },
      "value",
    ]),
  ];
  for (const [fields, field] of cases) {
    const { status, body } = await api.call("POST /v1/credentials", { json: { ...open, ...fields } });
    expect([status, body.errors?.[0].field], JSON.stringify(fields).slice(0, 99)).toEqual([400, field]);
  }
  expect((await api.call("GET /v1/credentials")).body.items).toEqual([]);
});

test("a patch keeps the value, unless that would send it somewhere new", async () => {
  const { credentials, secret } = await start();
  await credentials.create({ ...open, value });
  expect(await credentials.patch("github", { env: "TOKEN", labels: { team: "a" } })).toMatchObject({ env: "TOKEN" });
  const hosts = ["elsewhere.example.com"];
  for (const patch of [{ hosts }, { oauth }, { value: null }]) {
    await expect(credentials.patch("github", patch)).rejects.toMatchObject({ code: "invalid_request" });
  }
  expect(await secret()).toBe(value);
  await credentials.patch("github", { hosts, value: "second" });
  expect(await secret()).toBe("second");
});

test("a client's secret is needed again for a new endpoint, and can be removed", async () => {
  const { credentials, secret } = await start();
  expect(await credentials.create({ ...open, oauth, clientSecret: value })).toMatchObject({ source: "oauth" });
  await credentials.patch("github", { oauth: { scopes: ["email"] } });
  expect(await secret()).toBe(value);
  const moving = credentials.patch("github", { oauth: { issuer: "https://elsewhere.example.com" } });
  await expect(moving).rejects.toMatchObject({ fields: [{ field: "clientSecret" }] });
  await expect(credentials.patch("github", { oauth: null })).rejects.toMatchObject({ fields: [{ field: "value" }] });
  await credentials.patch("github", { clientSecret: null });
  expect(await secret()).toBeUndefined();
});

test("a new source replaces the old one", async () => {
  const { credentials, secret } = await start();
  await credentials.create({ ...open, value });
  expect(await credentials.patch("github", { secretRef })).toMatchObject({ source: "secretRef" });
  expect(await secret()).toBeUndefined();
  expect(await credentials.patch("github", { value })).not.toHaveProperty("secretRef");
  expect(await secret()).toBe(value);
});

test("a rotation and a deletion are acknowledged only once the node has them", async () => {
  const { backend, client, credentials } = await start();
  await credentials.create({ ...open, value });
  const { uid } = await client.sandboxes.create({ ...small, credentials: ["github"] });
  const supply = () => backend.node.sessions.lent?.gateway?.credentials[uid]?.[0]?.supply;
  await credentials.patch("github", { value: "second" });
  expect(supply()).toMatchObject({ value: "second" });
  await credentials.patch("github", { disabled: true });
  expect(supply()).toMatchObject({ state: "unavailable" });
  await credentials.patch("github", { disabled: null });
  expect(supply()).toMatchObject({ value: "second" });
  await credentials.delete("github");
  expect(supply()).toMatchObject({ state: "unavailable" });
  expect(await credentials.list()).toEqual([]);
});

test("with no controller, a change and a deletion are stored and say that they are unconfirmed", async () => {
  const { backend, api, credentials, secret } = await start();
  await credentials.create({ ...open, value });
  await backend.controller.stop();
  async function afterWait(route: string, json?: object) {
    const reply = api.call(route, { json });
    await expect.poll(() => api.clock.pendingMs, { interval: 5 }).toContain(45_000);
    api.clock.advance(45_000);
    return reply;
  }
  expect((await afterWait("PATCH /v1/credentials/github", { value: "second" })).body.detail).toContain("is stored");
  expect(await secret()).toBe("second");
  expect((await afterWait("DELETE /v1/credentials/github")).status).toBe(202);
  expect(await credentials.list()).toEqual([]);
});

test("a tenant's credentials are its own, and go with it", async () => {
  const api = await startApi();
  const key = await api.addKey("other", "write");
  expect((await api.call("POST /v1/credentials", { key, json: { ...open, value } })).status).toBe(201);
  expect((await api.call("GET /v1/credentials/github")).status).toBe(404);
  expect((await api.call("DELETE /v1/tenants/other")).status).toBe(204);
  expect((await api.store.list(credentialKind)).items).toEqual([]);
});
