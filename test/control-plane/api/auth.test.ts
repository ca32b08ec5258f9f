import { expect, test } from "vitest";
import { generateApiKey, installOperatorKey } from "../../../src/control-plane/api/api-keys.ts";
import { openApiDocument } from "../../../src/control-plane/api/openapi.ts";
import { apiKeyKind } from "../../../src/resources/api-key.ts";
import { startApi } from "./harness.ts";

const document = JSON.parse(JSON.stringify(await openApiDocument()));
const routes = Object.keys(document.paths)
  .filter((path) => path.startsWith("/v1/"))
  .flatMap((path) =>
    Object.keys(document.paths[path]).map((method) => `${method.toUpperCase()} ${path.replace(/\{\w+\}/g, "box")}`),
  );

test.each([
  ["no key", ""],
  ["a wrong key", "space_wrong"],
])("every route under /v1 refuses %s, and names the header", async (_, key) => {
  const api = await startApi();
  expect(routes.length).toBeGreaterThan(25);
  for (const route of routes) {
    const { status, headers, body } = await api.call(route, { key });
    expect(status, route).toBe(401);
    expect(headers.get("www-authenticate")).toBe("Bearer");
    expect(headers.get("content-type")).toContain("application/problem+json");
    expect(body).toMatchObject({ status, code: "unauthenticated", errors: [{ field: "Authorization" }] });
  }
  expect(await api.stored()).toEqual([]);
});

test("a read key can only look, and not at terminals, ports, nodes, keys or tenants", async () => {
  const api = await startApi();
  const key = await api.addKey("default", "read");
  for (const route of routes) {
    const looks = /^GET (?!.*(terminal|ports|nodes|keys|tenants))|\/wait$/.test(route);
    expect((await api.call(route, { key })).status === 403, route).toBe(!looks);
  }
});

test("only an operator lists nodes", async () => {
  const api = await startApi();
  const refused = await api.call("GET /v1/nodes", { key: await api.addKey("default", "admin") });
  expect(refused.body).toMatchObject({ code: "forbidden", detail: expect.stringContaining("operator") });
  expect((await api.call("GET /v1/nodes")).body).toMatchObject({ items: [{ name: "fake", capacity: { cpu: 2 } }] });
});

test("the document calls a body required only if it has a required field", () => {
  const bodyOf = (path: string) => document.paths[path].post.requestBody.required;
  expect(["/v1/sandboxes", "/v1/templates", "/v1/sandboxes/{name}/exec"].map(bodyOf)).toEqual([false, false, true]);
});

test("a new operator key replaces the old, and only its hash is stored", async () => {
  const api = await startApi();
  const key = generateApiKey();
  await Promise.all([installOperatorKey(api.store, key), installOperatorKey(api.store, key)]);

  await expect.poll(async () => (await api.call("GET /v1/nodes", { key })).status).toBe(200);
  expect((await api.call("GET /v1/nodes")).status).toBe(401);
  const { items } = await api.store.list(apiKeyKind);
  expect(items).toHaveLength(1);
  expect(JSON.stringify(items)).not.toContain(key);
});

test("health, readiness, metrics and the OpenAPI document need no key", async () => {
  const api = await startApi();
  expect((await api.call("GET /healthz", { key: "" })).status).toBe(200);
  expect((await api.call("GET /readyz", { key: "" })).status).toBe(200);
  api.readiness.ready = false;
  expect((await api.call("GET /readyz", { key: "" })).status).toBe(503);
  expect((await api.call("GET /openapi.json", { key: "" })).body).toEqual(document);

  await api.call("GET /v1/sandboxes/missing");
  const metrics = await (await api.send("GET /metrics", { key: "" })).text();
  expect(metrics).toContain('_count{method="GET",route="/v1/sandboxes/:name",status="404"} 1');
});

test("the log holds no key, variable, body or file name", async () => {
  const api = await startApi();
  await api.call("POST /v1/sandboxes", { json: { name: "box", env: { TOKEN: "hush" } } });
  await api.call("POST /v1/sandboxes", { body: '{"hush', headers: { "content-type": "application/json" } });
  await api.call("GET /v1/sandboxes/box/files/stat?path=hush");
  await api.call("GET /v1/sandboxes", { key: "hush" });

  await expect.poll(() => api.log.filter((line) => line.includes('"msg":"request"')).length).toBe(4);
  expect(api.log.join()).not.toMatch(new RegExp(`hush|${api.operatorKey}`));
});

test("metrics can be kept for operators", async () => {
  const api = await startApi({ metricsNeedKey: true });
  const keys = ["", await api.addKey("default", "admin"), api.operatorKey];
  const replies = await Promise.all(keys.map((key) => api.send("GET /metrics", { key })));
  expect(replies.map(({ status }) => status)).toEqual([401, 403, 200]);
});
