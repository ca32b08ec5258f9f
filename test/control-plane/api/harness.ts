import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, onTestFinished } from "vitest";
import { generateApiKey, hashApiKey, installOperatorKey } from "../../../src/control-plane/api/api-keys.ts";
import { buildApi } from "../../../src/control-plane/api/server.ts";
import { startController } from "../../../src/control-plane/controller/controller.ts";
import { apiKeyKind, type Scope } from "../../../src/resources/api-key.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { sandboxKind } from "../../../src/resources/sandbox.ts";
import { openEmbeddedCoordination } from "../../../src/storage/coordination/embedded.ts";
import { openSqliteStore } from "../../../src/storage/store/sqlite/sqlite-store.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { FakeNode, stubGuest } from "./doubles.ts";

interface Options {
  json?: unknown;
  body?: RequestInit["body"];
  headers?: Record<string, string>;
  key?: string;
  signal?: AbortSignal;
}

export type TestApi = Awaited<ReturnType<typeof startApi>>;

/** The API on loopback, over the real store and controller. It is destroyed when the test ends. */
export async function startApi() {
  const directory = await mkdtemp(join(tmpdir(), "space-api-"));
  const store = await openSqliteStore(join(directory, "store.db"), systemClock);
  const operatorKey = generateApiKey();
  await installOperatorKey(store, operatorKey);

  const running = new AbortController();
  const node = new FakeNode(store);
  await node.start(running.signal);
  const log: string[] = [];
  const logger = pino({ level: "debug" }, { write: (line: string) => log.push(line) });
  const common = { store, logger, metrics: new Registry(), defaultIsolation: "Emulated" as const };
  const controller = await startController({ ...common, clock: systemClock });

  const clock = new ManualClock();
  const passWait = () => clock.advance(clock.pendingMs[0] ?? 0);
  const guest = stubGuest();
  const readiness = { ready: true };
  const app = await buildApi({
    ...common,
    clock,
    coordination: openEmbeddedCoordination(clock),
    tenantDefaults: { quotas: {}, requestsPerSecond: 0 },
    guests: () => guest,
    isReady: () => readiness.ready,
  });
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(async () => {
    const closed = app.close();
    await expect.poll(() => (passWait(), app.server.listening), { interval: 5 }).toBe(false);
    await closed;
    running.abort();
    await controller.stop();
    await store.close();
    await rm(directory, { recursive: true });
  });

  /** `route` is a method and a path. */
  function send(route: string, { json, body, headers, key = operatorKey, signal }: Options = {}) {
    const [method, path] = route.split(" ");
    return fetch(`${url}${path}`, {
      method,
      signal,
      duplex: "half",
      body: json === undefined ? body : JSON.stringify(json),
      headers: {
        ...(key && { authorization: `Bearer ${key}` }),
        ...(json !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
    });
  }

  async function call(route: string, options?: Options) {
    const response = await send(route, options);
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text ? JSON.parse(text) : undefined };
  }

  async function addKey(tenant: string, scope: Scope): Promise<string> {
    const key = generateApiKey();
    const spec = { tenant, scope, sha256: hashApiKey(key) };
    await store.create(apiKeyKind, { metadata: { name: `${tenant}-${scope}` }, spec });
    await expect.poll(async () => (await call("GET /v1/templates", { key })).status).toBe(200);
    return key;
  }

  const stored = async () => (await store.list(sandboxKind)).items;
  return { app, url, store, node, guest, clock, passWait, log, readiness, operatorKey, send, call, addKey, stored };
}
