import { expect, test } from "vitest";
import { sandboxKind } from "../../../src/resources/sandbox.ts";
import { startApi, type TestApi } from "./harness.ts";
import { clientOf, gate, small, startWithSession } from "./session-harness.ts";

const network = { allow: [{ host: "api.example.com" }] };
const github = { name: "github", hosts: ["api.example.com"], value: "dummy" };

/** Sends a change while the node is slow to apply any, and settles once the API is waiting for the node. */
async function whileNodeIsSlow<T>({ node, clock }: TestApi, change: () => Promise<T>) {
  const { opened, open } = gate();
  node.beforeChange = opened;
  const state = { isAnswered: false, open, answer: change().finally(() => (state.isAnswered = true)) };
  await expect.poll(() => clock.pendingMs, { interval: 5 }).toContain(30_000);
  return state;
}

test.each(["sandboxes", "sessions"])("a create of %s with an unknown credential leaves nothing", async (kind) => {
  const api = await startApi();
  await clientOf(api).credentials.create(github);
  const { status, body } = await api.call(`POST /v1/${kind}`, { json: { credentials: ["github", "nope"] } });
  expect([status, body.code, body.errors]).toEqual([
    400,
    "unknown_credential",
    [{ field: "credentials", message: expect.stringContaining("nope") }],
  ]);
  expect((await api.call(`GET /v1/${kind}`)).body.items).toEqual([]);
  const key = await api.addKey("other", "write");
  expect((await api.call(`POST /v1/${kind}`, { key, json: { credentials: ["github"] } })).status).toBe(400);
});

test("a sandbox's new rules are acknowledged only once its node has applied them", async () => {
  const api = await startApi();
  const { sandboxes } = clientOf(api);
  await sandboxes.create({ name: "box", ...small, network });
  const slow = await whileNodeIsSlow(api, () => sandboxes.patch("box", { network: null }));
  expect(await sandboxes.get("box")).not.toHaveProperty("network");
  expect(slow.isAnswered).toBe(false);
  slow.open();
  expect(await slow.answer).toMatchObject({ observedGeneration: 2 });
});

test("a silent node gives an error that says the change is stored, and a repeat waits again", async () => {
  const api = await startApi();
  const { sandboxes } = clientOf(api);
  await sandboxes.create({ name: "box", ...small });
  const first = await whileNodeIsSlow(api, () => sandboxes.patch("box", { network }));
  api.clock.advance(30_000);
  await expect(first.answer).rejects.toMatchObject({
    code: "timeout",
    message: expect.stringMatching(/is stored.*node fake/),
  });
  await sandboxes.patch("box", { ttlSeconds: 600 });

  const second = await whileNodeIsSlow(api, () => sandboxes.patch("box", { network }));
  first.open();
  second.open();
  expect(await second.answer).toMatchObject({ network, observedGeneration: 3 });
});

test("a session's change is acknowledged once its sandbox has it, and at once while it is paused", async () => {
  const { api, client, sessions, created } = await startWithSession();
  await client.credentials.create(github);
  const { name } = created.sandbox!;
  await expect(client.sandboxes.patch(name, { network })).rejects.toMatchObject({ code: "conflict" });

  const slow = await whileNodeIsSlow(api, () => sessions.patch("work", { network, credentials: ["github"] }));
  await expect.poll(() => client.sandboxes.get(name), { interval: 5 }).toMatchObject({ network });
  expect(slow.isAnswered).toBe(false);
  slow.open();
  await slow.answer;
  const { metadata, status } = (await api.store.get(sandboxKind, { namespace: "default", name }))!;
  expect(status.observedGeneration).toBe(metadata.generation);

  await sessions.pause("work");
  api.node.beforeChange = gate().opened;
  expect(await sessions.patch("work", { network: null })).toMatchObject({ phase: "Paused" });
});

test("a patch may keep a credential that has been deleted, but not add one", async () => {
  const { sandboxes, credentials } = clientOf(await startApi());
  await credentials.create(github);
  await sandboxes.create({ name: "box", ...small, credentials: ["github"] });
  await credentials.delete("github");
  await sandboxes.patch("box", { network, credentials: ["github"] });
  const adding = sandboxes.patch("box", { credentials: ["github", "nope"] });
  await expect(adding).rejects.toMatchObject({ code: "unknown_credential" });
});

test("a fork has its source's access of now, even from an older snapshot, and shares sign-ins only if told", async () => {
  const { client, sessions } = await startWithSession({ network: { allow: [{ host: "*" }] } });
  const { id } = await sessions.snapshot("work");
  await client.credentials.create(github);
  await sessions.patch("work", { network, credentials: ["github"] });
  const [apart] = await sessions.fork("work", { snapshot: id });
  expect(apart).toMatchObject({ network, credentials: ["github"] });
  expect(apart?.from?.shareSignIns).toBeFalsy();
  expect(await sessions.fork("work", { shareSignIns: true })).toMatchObject([{ from: { shareSignIns: true } }]);
});
