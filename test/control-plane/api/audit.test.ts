import { expect, test } from "vitest";
import { startApi, type TestApi } from "./harness.ts";

const auditOf = (api: TestApi) => api.log.map((line) => JSON.parse(line)).filter(({ audit }) => audit);

test("each call is audited, refusals included, and no secret with it", async () => {
  const api = await startApi();
  const key = await api.addKey("acme", "write");
  await api.call("GET /healthz");
  await api.call("POST /v1/sandboxes", { key, json: { name: "box", env: { TOKEN: "hush" } } });
  await api.call("POST /v1/sandboxes/none/exec", { key, json: { command: "echo hush" } });
  await api.call("DELETE /v1/tenants/acme", { key });
  await api.call("GET /v1/sandboxes/box/files?path=hush", { key: "hush" });
  await api.call(`DELETE /v1/keys/${key}`);
  await api.call("GET /hush");
  await api.call("GET /v1/sandboxes/hush%zz");

  await expect.poll(() => auditOf(api)).toHaveLength(9);
  const summary = auditOf(api).map(({ key, tenant, method, route, object, status }) =>
    [key, tenant, method, route, object, status].map((field) => field ?? "-").join(" "),
  );
  expect(summary).toEqual([
    "first-operator default POST /v1/tenants acme 201",
    "first-operator default POST /v1/keys acme.write 201",
    "acme.write acme POST /v1/sandboxes box 201",
    "acme.write acme POST /v1/sandboxes/:name/exec none 404",
    "acme.write acme DELETE /v1/tenants/:name acme 403",
    "- - GET /v1/sandboxes/:name/files box 401",
    "first-operator default DELETE /v1/keys/:name - 400",
    "- - GET - - 404",
    "- - GET - - 400",
  ]);
  for (const line of auditOf(api)) expect(line).toMatchObject({ time: expect.any(Number), client: "127.0.0.1" });
  for (const secret of ["hush", key, api.operatorKey]) expect(api.log.join()).not.toContain(secret);
});

test.each([
  [undefined, "127.0.0.1"],
  [["127.0.0.0/8"], "203.0.113.7"],
])("with the trusted proxies %j, a forwarded call is from %s", async (trustedProxies, client) => {
  const api = await startApi({ trustedProxies });
  await api.call("GET /v1/sandboxes", { headers: { "x-forwarded-for": "198.51.100.1, 203.0.113.7" } });
  await expect.poll(() => auditOf(api)).toMatchObject([{ client }]);
});
