import { describe, expect, test } from "vitest";
import { apiKeyKind } from "../../../src/resources/api-key.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { templateKind } from "../../../src/resources/template.ts";
import { tenantKind } from "../../../src/resources/tenant.ts";
import { startApi, startBackend, startReplica } from "./harness.ts";

test("a tenant is ready when its create answers, and its limits can be changed", async () => {
  const api = await startApi();
  const created = await api.call("POST /v1/tenants", { json: { name: "acme", quotas: { sandboxes: 2, cpu: 4 } } });
  expect(created.status).toBe(201);
  expect(created.body.conditions).toContainEqual(expect.objectContaining({ type: "Ready", status: "True" }));
  const { body } = await api.call("PATCH /v1/tenants/acme", { json: { quotas: { cpu: null, memory: "1Gi" } } });
  expect(body.quotas).toEqual({ sandboxes: 2, memory: "1Gi" });
  expect((await api.call("GET /v1/tenants")).body.items).toMatchObject([{ name: "acme" }]);
});

test("deleting a tenant revokes its keys and ends its sandboxes, and nobody else's", async () => {
  const api = await startApi();
  const key = await api.addKey("acme", "write");
  for (const owner of [key, key, api.operatorKey]) {
    await api.call("POST /v1/sandboxes", { key: owner });
    await api.call("POST /v1/templates", { key: owner });
  }
  expect((await api.call("DELETE /v1/tenants/acme")).status).toBe(204);

  expect((await api.call("GET /v1/sandboxes", { key })).status).toBe(401);
  const survivor = [{ metadata: { namespace: "default" } }];
  expect(await api.stored()).toMatchObject(survivor);
  expect((await api.store.list(templateKind)).items).toMatchObject(survivor);
  expect((await api.store.list(apiKeyKind)).items).toMatchObject([{ metadata: { name: "first-operator" } }]);
  expect((await api.call("GET /v1/tenants/acme")).status).toBe(404);
});

test("a tenant's keys go with it even when it is deleted behind the API's back", async () => {
  const api = await startApi();
  const key = await api.addKey("acme", "write");
  await api.store.delete(tenantKind, { name: "acme" });
  await expect.poll(async () => (await api.call("GET /v1/sandboxes", { key })).status).toBe(401);
});

test("an operator cannot delete its own tenant", async () => {
  const api = await startApi();
  await api.call("POST /v1/tenants", { json: { name: "default" } });
  expect((await api.call("DELETE /v1/tenants/default")).body.code).toBe("conflict");
  expect((await api.call("GET /v1/nodes")).status).toBe(200);
});

describe.each(["true", "false"])("over a quota, with wait=%s", (wait) => {
  const create = `POST /v1/sandboxes?wait=${wait}`;

  test("concurrent creates get 429, and leave nothing", async () => {
    const api = await startApi({ clock: systemClock });
    const key = await api.addKey("acme", "write");
    await api.call("PATCH /v1/tenants/acme", { json: { quotas: { sandboxes: 2 } } });
    const replies = await Promise.all(Array.from({ length: 6 }, () => api.call(create, { key })));

    const refused = replies.filter(({ status }) => status >= 400);
    expect(refused).toHaveLength(4);
    for (const { body, headers } of refused) {
      expect(body).toMatchObject({ status: 429, code: "quota_exceeded", detail: expect.stringContaining("sandboxes") });
      expect(headers.get("retry-after")).toMatch(/^\d+$/);
    }
    expect(await api.stored()).toHaveLength(2);
  });

  test("the installation's default holds, and requests that share a key all hear of it", async () => {
    const api = await startReplica(await startBackend({ memory: "256Mi" }), { clock: systemClock });
    const headers = { "idempotency-key": "once" };
    const replies = await Promise.all([1, 2, 3].map(() => api.call(create, { headers })));
    expect(replies.map(({ body }) => body.code)).toEqual(Array(3).fill("quota_exceeded"));
    expect(await api.stored()).toEqual([]);
    expect((await api.call(create, { headers, json: { resources: { memory: "256Mi" } } })).status).toBeLessThan(300);
  });
});

test("with quotas and no controller, wait=false admits nothing", async () => {
  const backend = await startBackend({ sandboxes: 1 });
  const api = await startReplica(backend);
  await backend.controller.stop();
  let reply: { body: unknown } | undefined;
  void api.call("POST /v1/sandboxes?wait=false").then((settled) => (reply = settled));
  await expect.poll(() => (api.passWait(), reply?.body)).toMatchObject({ status: 503, code: "unavailable" });
  expect((await api.stored()).filter(({ metadata }) => !metadata.deletionTimestamp)).toEqual([]);
});

test("a tenant over its rate gets 429 until Retry-After has passed, and its own rate beats the default", async () => {
  const api = await startApi({ requestsPerSecond: 3 });
  const key = await api.addKey("acme", "read");
  const list = () => api.call("GET /v1/sandboxes", { key });
  const replies = [await list(), await list(), await list(), await list()];
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 429]);
  expect([replies[3]?.body.code, replies[3]?.headers.get("retry-after")]).toEqual(["rate_limited", "1"]);
  api.clock.advance(1000);
  expect((await list()).status).toBe(200);

  expect((await api.call("PATCH /v1/tenants/acme", { json: { requestsPerSecond: 0 } })).status).toBe(200);
  for (let round = 0; round < 10; round++) expect((await list()).status).toBe(200);
});
