import { randomUUID } from "node:crypto";
import { readFile } from "node:fs/promises";
import { pino } from "pino";
import { Registry } from "prom-client";
import { Agent, request } from "undici";
import { SpaceClient } from "../src/clients/sdk/client.ts";
import { generateApiKey, installOperatorKey } from "../src/control-plane/api/api-keys.ts";
import { buildApi } from "../src/control-plane/api/server.ts";
import { startReplica } from "../src/control-plane/controller/cluster/replica.ts";
import { openSealer } from "../src/control-plane/credentials/sealer.ts";
import { Teardown } from "../src/main/teardown.ts";
import { systemClock as clock } from "../src/resources/clock.ts";
import { sandboxKind, SandboxSpec, transition, vmFinalizer } from "../src/resources/sandbox.ts";
import { sizeFor } from "../src/resources/size.ts";
import { openEmbeddedCoordination } from "../src/storage/coordination/embedded.ts";
import { openRepository } from "../src/storage/snapshots/open.ts";
import { openKubernetesStore } from "../src/storage/store/kubernetes/kubernetes-store.ts";
import type { ResourceStore } from "../src/storage/store/store.ts";
import { startCluster, type TestCluster } from "../test/support/kube.ts";
import { publishNode } from "../test/support/publish-node.ts";
import { startServer } from "../test/support/server.ts";
import { withoutSessions } from "../test/support/without-sessions.ts";
import { timed, type Row } from "./report.ts";
import { untilQuiet } from "./scale/cpu.ts";
import { untilWarm } from "./server.ts";
import { startStandInNode } from "./stand-in-node.ts";

const logger = pino({ level: "error" });
const namespace = "default";
const nodeName = "stand-in";
const callers = 32;
const placement = { node: nodeName, engine: "qemu", isolation: "Emulated" } as const;

const openStore = ({ kubeconfig }: TestCluster) => openKubernetesStore({ kubeconfig, logger, clock });

/** What the control plane costs a real kube-apiserver. */
export async function controlPlane(): Promise<Row[]> {
  const cluster = await startCluster();
  try {
    const writes = await writeCounts(cluster);
    await cluster.kubectl(["delete", "sandboxnodes", "--all"]);
    const store = await openStore(cluster);
    try {
      await publishNode(store, nodeName, 10_000);
      return [...writes, await sustainedRate(cluster, store), await crowdedCreate(cluster, store)];
    } finally {
      await store.close();
    }
  } finally {
    await cluster.stop();
  }
}

/** With the real `space serve` and real VMs. */
async function writeCounts(cluster: TestCluster): Promise<Row[]> {
  const server = await startServer({ SPACE_STORE: "kubernetes", KUBECONFIG: cluster.kubeconfig, SPACE_WARM_POOL: "1" });
  const lives: number[] = [];
  const execs: number[] = [];
  const naps: number[] = [];
  try {
    while (lives.length < 5) {
      await untilWarm(server, 1);
      const atFirst = await writesSoFar(cluster);
      const { name } = await server.client.sandboxes.create({});
      const beforeExec = await writesSoFar(cluster);
      await server.client.sandbox(name).exec({ command: ["true"] });
      execs.push((await writesSoFar(cluster)) - beforeExec);
      await server.client.sandboxes.delete(name);
      lives.push((await writesSoFar(cluster)) - atFirst);
    }
    const { name } = await server.client.sessions.create({});
    while (naps.length < 5) {
      const atFirst = await writesSoFar(cluster);
      await server.client.sessions.pause(name);
      await server.client.sessions.resume(name);
      naps.push((await writesSoFar(cluster)) - atFirst);
    }
  } finally {
    await server.stop();
  }
  return [
    { name: "API-server writes in a sandbox's life", unit: "writes", samples: lives, limit: 8 },
    { name: "API-server writes for an exec", unit: "writes", samples: execs, limit: 0 },
    { name: "API-server writes for a pause and a resume", unit: "writes", samples: naps },
  ];
}

/** By the API server's own count, over all of SPACE's kinds. A write that was refused counts too. */
async function writesSoFar(cluster: TestCluster): Promise<number> {
  const writes = /^apiserver_request_total\{.*group="space\.dev".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\d+)$/gm;
  const metrics = await readMetrics(cluster);
  return [...metrics.matchAll(writes)].reduce((sum, [, count]) => sum + Number(count), 0);
}

async function readMetrics({ url, token, caFile }: TestCluster): Promise<string> {
  const dispatcher = new Agent({ connect: { ca: await readFile(caFile) } });
  const { body } = await request(`${url}/metrics`, { dispatcher, headers: { authorization: `Bearer ${token}` } });
  return body.text().finally(() => dispatcher.close());
}

/** The baseline makes a life's five writes with nothing else running, so that nothing watches. The two take turns. */
async function sustainedRate(cluster: TestCluster, store: ResourceStore): Promise<Row> {
  const samples: number[] = [];
  const bare: number[] = [];
  while (samples.length < 3) {
    bare.push(await livesPerSecond(() => bareLife(store)));
    const rate = (client: SpaceClient) =>
      livesPerSecond(async () => client.sandboxes.delete((await client.sandboxes.create({})).name));
    samples.push(await withControlPlane(cluster, rate));
  }
  return {
    name: `Create and delete by REST, ${callers} callers, stand-in node`,
    unit: "/s",
    samples,
    baseline: { name: "the same five writes, straight to the API server", samples: bare },
    limit: 0.5,
    higherIsBetter: true,
  };
}

async function livesPerSecond(live: () => Promise<unknown>): Promise<number> {
  const lives = 300;
  await inParallel(callers, live);
  return (lives * 1000) / (await timed(() => inParallel(lives, live)));
}

async function bareLife(store: ResourceStore): Promise<void> {
  const scheduled = { reason: "Scheduled", message: "", placement, size: sizeFor() } as const;
  const placed = await store.updateStatus(sandboxKind, transition(await createBare(store), scheduled, clock.now()));
  const running = await store.updateStatus(
    sandboxKind,
    transition(placed, { reason: "Started", message: "" }, clock.now()),
  );
  // Lifting the finalizer first makes the same two writes, and needs no read between them.
  await store.update(sandboxKind, { ...running, metadata: { ...running.metadata, finalizers: [] } });
  await store.delete(sandboxKind, running.metadata);
}

function createBare(store: ResourceStore) {
  const metadata = { namespace, name: randomUUID(), finalizers: [vmFinalizer] };
  return store.create(sandboxKind, { metadata, spec: SandboxSpec.parse({}) });
}

async function crowdedCreate(cluster: TestCluster, store: ResourceStore): Promise<Row> {
  const started = { reason: "Started", message: "", placement, size: sizeFor() } as const;
  const addRunning = async () =>
    store.updateStatus(sandboxKind, transition(await createBare(store), started, clock.now()));

  async function timeCreates(client: SpaceClient): Promise<number[]> {
    await untilQuiet();
    const samples: number[] = [];
    while (samples.length < 80) {
      const name = randomUUID();
      samples.push(await timed(() => client.sandboxes.create({ name })));
      await client.sandboxes.delete(name);
    }
    return samples.slice(20);
  }

  await inParallel(500, addRunning);
  const few = await withControlPlane(cluster, timeCreates);
  await inParallel(4500, addRunning);
  return {
    name: "Create by REST among 5,000 running sandboxes, stand-in node",
    unit: "ms",
    samples: await withControlPlane(cluster, timeCreates),
    baseline: { name: "among 500", samples: few },
    limit: 1.5,
  };
}

/** The real API and the real elected controller, in this process, each with its own connections and watches. */
async function withControlPlane<T>(cluster: TestCluster, work: (client: SpaceClient) => Promise<T>): Promise<T> {
  const teardown = new Teardown();
  const common = { logger, clock, metrics: new Registry(), defaultIsolation: "Emulated" } as const;
  try {
    const [apiStore, nodeStore] = await Promise.all([openStore(cluster), openStore(cluster)]);
    teardown.add(() => Promise.all([apiStore.close(), nodeStore.close()]));
    const node = await startStandInNode(nodeStore);
    teardown.add(() => node.stop());
    const lease = { namespace, release: "bench", identity: randomUUID(), nodeLostSeconds: 3600 };
    const controller = startReplica({ ...common, ...lease, ...withoutSessions(), kubeconfig: cluster.kubeconfig });
    teardown.add(() => controller.stop());

    const apiKey = generateApiKey();
    await installOperatorKey(apiStore, apiKey);
    const { blobs, keys, ...doubles } = withoutSessions();
    const api = await buildApi({
      ...common,
      ...doubles,
      store: apiStore,
      sealer: openSealer(keys, apiStore),
      keys,
      archiveLimitBytes: 0,
      repository: openRepository({ blobs, keys: keys.open, clock }),
      coordination: openEmbeddedCoordination(clock),
      tenantDefaults: { quotas: {}, requestsPerSecond: 0 },
      guests() {
        throw new Error("The stand-in node has no guests.");
      },
      isReady: () => true,
    });
    teardown.add(() => api.close());
    return await work(new SpaceClient({ url: await api.listen({ host: "127.0.0.1", port: 0 }), apiKey }));
  } finally {
    await teardown.run();
  }
}

async function inParallel(times: number, work: () => Promise<unknown>): Promise<void> {
  let left = times;
  const caller = async () => {
    while (left-- > 0) await work();
  };
  await Promise.all(Array.from({ length: callers }, caller));
}
