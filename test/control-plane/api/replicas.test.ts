import { beforeAll, describe, expect, test } from "vitest";
import { systemClock } from "../../../src/resources/clock.ts";
import { templateKind } from "../../../src/resources/template.ts";
import { installRedis, startRedis, type TestRedis } from "../../support/redis.ts";
import { laggingStore, stubSilentProcess, untilAborted } from "./doubles.ts";
import { openTerminal, startBackend, startReplica, type TestApi } from "./harness.ts";

beforeAll(installRedis);

const create = "POST /v1/sandboxes";
const headers = { "idempotency-key": "once" };

/** Two replicas over one store and one real Redis. The mirrors of `b` can be stalled. */
async function startPair({ timeoutMs = 30_000, realTime = false } = {}) {
  const [backend, redis] = [await startBackend(), await startRedis()];
  const lag = laggingStore(backend.store);
  const options = { redis: { ...redis.options, timeoutMs }, ...(realTime && { clock: systemClock }) };
  const a = await startReplica(backend, options);
  const b = await startReplica(backend, { ...options, store: lag.store });
  return { a, b, lag, redis };
}

describe("through a replica whose mirrors are stalled", () => {
  test("a new key, template and sandbox work at once", async () => {
    const { a, b, lag } = await startPair();
    lag.stall();
    const key = await a.addKey("acme", "write");
    await a.call("POST /v1/templates", { key, json: { name: "fresh" } });
    const { uid } = (await a.call(create, { key, json: { name: "box" } })).body;

    b.guest.listProcesses = async () => ({ items: [] });
    expect((await b.call("GET /v1/sandboxes/box/processes", { key })).status).toBe(200);
    expect(b.reached).toEqual([uid]);
    expect((await b.call(`${create}?wait=false`, { key, json: { template: "fresh" } })).status).toBe(202);
  });

  test("a name leads to the sandbox that has it now", async () => {
    const { a, b, lag } = await startPair();
    await b.call(create, { json: { name: "box" } });
    lag.stall();
    await a.call("DELETE /v1/sandboxes/box");
    expect((await b.call("GET /v1/sandboxes/box/processes")).status).toBe(404);
    const { uid } = (await a.call(create, { json: { name: "box" } })).body;
    await b.call("GET /v1/sandboxes/box/processes");
    expect(b.reached).toEqual([uid]);
  });

  test("a revoked key is refused at once", async () => {
    const { a, b, lag } = await startPair();
    const key = await b.addKey("default", "write");
    expect((await b.call(create, { key })).status).toBe(201);
    lag.stall();
    await a.call("DELETE /v1/keys/write");
    expect((await b.call(create, { key })).status).toBe(401);
  });

  test("a new quota holds at once", async () => {
    const { a, b, lag } = await startPair();
    lag.stall();
    await a.call("POST /v1/tenants", { json: { name: "default", quotas: { sandboxes: 0 } } });
    let reply: { body: unknown } | undefined;
    void b.call(`${create}?wait=false`).then((settled) => (reply = settled));
    await expect.poll(() => (b.passWait(), reply?.body)).toMatchObject({ code: "quota_exceeded" });
    await expect.poll(a.stored).toEqual([]);
  });

  test("creates that share a key but not a name make one object, and deleting it frees the key", async () => {
    const { a, b, lag } = await startPair();
    lag.stall();
    const make = (api: TestApi, name: string) => api.call("POST /v1/templates", { json: { name }, headers });
    const replies = await Promise.all([..."abcdefgh"].map((name, index) => make(index % 2 ? a : b, name)));
    expect(replies.map(({ status }) => status).sort()).toEqual([201, ...Array(7).fill(422)]);
    expect((await make(b, "late")).status).toBe(422);

    const [only, ...others] = (await a.store.list(templateKind)).items;
    expect(others).toEqual([]);
    await a.store.delete(templateKind, only!.metadata);
    expect((await make(b, "late")).status).toBe(201);
  });
});

test("a create that is refused leaves its key free for another body", async () => {
  const { a, b } = await startPair();
  expect((await a.call(create, { json: { template: "none" }, headers })).status).toBe(400);
  expect((await b.call(create, { headers })).status).toBe(201);
});

test("replicas draw on one bucket for a tenant's rate, and none while Redis is down", async () => {
  const { a, b, redis } = await startPair();
  await a.call("POST /v1/tenants", { json: { name: "acme", requestsPerSecond: 1 } });
  const key = await a.addKey("acme", "read");
  const status = async (api: TestApi) => (await api.call("GET /v1/sandboxes", { key })).status;
  // A bucket of its own would give `b` a token in each second in which `a` gets one.
  await expect.poll(async () => [await status(a), await status(b)], { interval: 1100 }).toEqual([200, 429]);

  await redis.kill();
  for (const api of [a, b, a, b]) expect(await status(api)).toBe(200);
  expect(await a.metrics.metrics()).toContain("space_coordination_up 0");
  expect(a.log.join()).toContain("Coordination is out of reach");
});

test.each<[string, (redis: TestRedis) => unknown]>([
  ["flushed", (redis) => redis.command("flushall")],
  ["killed", (redis) => redis.kill()],
  ["frozen", (redis) => redis.freeze()],
])("when Redis is %s under concurrent creates, each key makes one sandbox and nobody fails", async (_, upset) => {
  const { a, b, lag, redis } = await startPair({ timeoutMs: 500, realTime: true });
  lag.stall();
  const send = (api: TestApi, index: number) =>
    api.call(`${create}?wait=false`, { headers: { "idempotency-key": `key-${index}` } });

  let upsetting: unknown;
  const clients = Array.from({ length: 4 }, async (_, client) => {
    for (let index = client; index < 24; index += 4) {
      const racing = [send(a, index), send(b, index)];
      if (index === 9) upsetting = upset(redis);
      const replies = [...(await Promise.all(racing)), await send(b, index)];
      expect(replies.map(({ status, body }) => [status, body.uid])).toEqual(Array(3).fill([202, replies[0]?.body.uid]));
    }
  });
  await Promise.all(clients);
  await upsetting;
  const retries = await Promise.all(Array.from({ length: 24 }, (_, index) => send(b, index)));
  const stored = await a.stored();
  expect(retries.map(({ body }) => body.uid).sort()).toEqual(stored.map(({ metadata }) => metadata.uid).sort());
});

describe("a replica that drains", () => {
  const drain = { delayMs: 5000, limitMs: 10_000 };

  test("sheds its connections, then ends streams, and lets a command finish", async () => {
    const { a } = await startPair();
    await a.call(create, { json: { name: "box" } });
    const calls = stubSilentProcess(a.guest);
    let finish = () => {};
    const exit = { exitCode: 0, signal: null, timedOut: false, outOfMemory: false };
    a.guest.exec = async (_, call) => {
      calls.push(call);
      await Promise.race([new Promise<void>((resolve) => (finish = resolve)), untilAborted(call)]);
      return { ...exit, stdout: "", stderr: "", stdoutBytes: 0, stderrBytes: 0 };
    };
    const exec = a.call("POST /v1/sandboxes/box/exec", { json: { command: "make" } });
    const output = await a.send("GET /v1/sandboxes/box/processes/sh/output");
    const { notice } = await openTerminal(a);
    await expect.poll(() => calls).toHaveLength(3);

    const drained = a.app.drain(drain);
    const late = await a.call("GET /v1/sandboxes/box");
    expect([late.status, late.headers.get("connection")]).toEqual([200, "close"]);
    a.clock.advance(drain.delayMs);
    expect(await output.text()).toMatch(/^event: error\n.*"unavailable"/);
    expect(await notice).toMatchObject({ problem: { code: "unavailable" } });
    expect((await a.call("GET /v1/sandboxes/box/processes/sh/output")).status).toBe(503);
    finish();
    expect((await exec).body).toMatchObject(exit);
    await drained;
  });

  test("leaves an unfinished create to its retry, but undoes one that has no key", async () => {
    const { a, b } = await startPair();
    a.node.outcome = undefined;
    const cut = [a.call(create, { headers }), a.call(create)];
    await expect.poll(async () => (await a.stored()).filter(({ status }) => status.placement)).toHaveLength(2);
    let isDrained = false;
    void a.app.drain(drain).then(() => (isDrained = true));
    // One wait more than the drain needs would be the creates' own, and they would give up.
    await expect.poll(() => isDrained || a.passWait()).toBe(true);
    await a.app.close();
    for (const reply of cut) expect((await reply).body).toMatchObject({ status: 503, code: "unavailable" });

    await expect.poll(a.stored).toHaveLength(1);
    const { name, uid } = (await a.stored())[0]!.metadata;
    const retry = b.call(create, { headers });
    await a.node.move(name, { reason: "Started", message: "It runs." });
    expect((await retry).body).toMatchObject({ uid, phase: "Running" });
  });
});

test("a replica with a stale view does not withdraw a sandbox that has started meanwhile", async () => {
  const { a, b, lag } = await startPair();
  await a.call("POST /v1/tenants", { json: { name: "default", quotas: { sandboxes: 0 } } });
  const remove = lag.store.delete.bind(lag.store);
  let retried: { body: { uid: string } } | undefined;
  lag.store.delete = async (...call) => {
    await a.call("PATCH /v1/tenants/default", { json: { quotas: null } });
    retried = await a.call(create, { headers });
    return remove(...call);
  };

  const first = b.call(create, { headers });
  await expect.poll(async () => (await a.stored())[0]?.status.reason).toBe("QuotaExceeded");
  await expect.poll(() => b.clock.pendingMs).toHaveLength(1);
  b.passWait();
  expect((await first).body).toMatchObject({ phase: "Running", uid: retried?.body.uid });
  expect(await a.stored()).toMatchObject([{ status: { phase: "Running" } }]);
});
