import { expect, test } from "vitest";
import { startApi } from "./harness.ts";

test("the built-in template can be read but not changed, until another shadows it", async () => {
  const api = await startApi();
  expect((await api.call("GET /v1/templates/base")).body).toMatchObject({ name: "base", builtIn: true });
  for (const method of ["PATCH", "DELETE"]) {
    expect((await api.call(`${method} /v1/templates/base`)).body.detail).toContain("built in");
  }

  expect((await api.call("POST /v1/templates", { json: { name: "base", user: "root" } })).status).toBe(201);
  expect((await api.call("GET /v1/templates")).body.items).toMatchObject([{ builtIn: false, user: "root" }]);
  expect((await api.call("DELETE /v1/templates/base")).status).toBe(204);
  expect((await api.call("GET /v1/templates/base")).body.builtIn).toBe(true);
});

test("the built-in template takes its place among the pages, and matches no label", async () => {
  const api = await startApi();
  for (const name of ["c", "a"]) await api.call("POST /v1/templates", { json: { name, labels: { mine: "yes" } } });

  const first = (await api.call("GET /v1/templates?limit=2")).body;
  expect(first.items).toMatchObject([{ name: "a" }, { name: "base" }]);
  const second = (await api.call(`GET /v1/templates?limit=2&after=${first.next}`)).body;
  expect(second).toMatchObject({ items: [{ name: "c" }], next: null });
  expect((await api.call("GET /v1/templates?labels=mine=yes")).body.items).toMatchObject([
    { name: "a" },
    { name: "c" },
  ]);
});

test("a template's patch merges nested fields, and its size applies to the next create", async () => {
  const api = await startApi();
  await api.call("POST /v1/templates", { json: { name: "big", resources: { cpu: 2, memory: "1Gi" } } });
  const { body } = await api.call("PATCH /v1/templates/big", { json: { resources: { memory: "8Gi" } } });
  expect(body.resources).toEqual({ cpu: 2, memory: "8Gi" });
  expect((await api.call("POST /v1/sandboxes", { json: { template: "big" } })).body.code).toBe("unschedulable");
});
