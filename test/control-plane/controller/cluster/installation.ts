import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, onTestFinished } from "vitest";
import { startReplica, type ReplicaOptions } from "../../../../src/control-plane/controller/cluster/replica.ts";
import { systemClock as clock } from "../../../../src/resources/clock.ts";
import { nodeKind } from "../../../../src/resources/node.ts";
import { sandboxKind, SandboxSpec, transition, vmFinalizer } from "../../../../src/resources/sandbox.ts";
import { openKubernetes } from "../../../../src/storage/kubernetes/client.ts";
import { keepNodeLease } from "../../../../src/storage/kubernetes/node-lease.ts";
import { openKubernetesStore } from "../../../../src/storage/store/kubernetes/kubernetes-store.ts";
import type { TestCluster } from "../../../support/kube.ts";
import { publishNode } from "../../../support/publish-node.ts";
import { withoutSessions } from "../../../support/without-sessions.ts";
import { withoutGateway } from "../without-gateway.ts";

/** Real controllers on a real API server, in a namespace of the test's own. The test plays the API and the agents. */
export async function install(cluster: TestCluster) {
  const namespace = `test-${randomBytes(4).toString("hex")}`;
  const logger = pino({ level: "silent" });
  const kube = openKubernetes({ kubeconfig: cluster.kubeconfig, logger, clock });
  const store = await openKubernetesStore({ kubeconfig: cluster.kubeconfig, logger, clock });
  const sessionless = withoutSessions();
  await store.ensureNamespace(namespace);
  onTestFinished(async () => {
    await kube.call({ method: "DELETE", path: "/apis/space.dev/v1alpha1/sandboxnodes" });
    // Or the next test's controller would place what still waits here.
    await kube.call({ method: "DELETE", path: `/apis/space.dev/v1alpha1/namespaces/${namespace}/sandboxes` });
    await Promise.all([store.close(), kube.close()]);
  });

  const create = (path: string, body: object) => kube.call({ method: "POST", path, body });
  const list = async <T>(path: string, query = {}) =>
    ((await kube.call({ method: "GET", path, query })) as { items: T[] }).items;
  const get = (name: string) => store.get(sandboxKind, { namespace, name });
  const sandboxes = async () => (await store.list(sandboxKind, { namespace })).items;

  return {
    ...{ namespace, kube, store, create, list, get, sandboxes },
    startReplica(identity: string, options: Partial<ReplicaOptions> = {}) {
      const metrics = new Registry();
      const replica = startReplica({
        ...{ kubeconfig: cluster.kubeconfig, namespace, release: "space", identity, logger, clock, metrics },
        ...{ defaultIsolation: "Emulated", nodeLostSeconds: 600, overcommit: { cpu: 1, memory: 1, disk: 1 } },
        ...withoutGateway(),
        ...sessionless,
        ...options,
      });
      onTestFinished(() => replica.stop());
      return { ...replica, leads: async () => (await metrics.metrics()).includes("space_controller_leader 1") };
    },
    addNode: (name: string, cpu = 100) => publishNode(store, name, cpu),
    keepAlive(nodeName: string, kubeconfig = cluster.kubeconfig) {
      const own = openKubernetes({ kubeconfig, logger, clock });
      const lease = keepNodeLease({ kube: own, namespace, nodeName, logger, clock });
      onTestFinished(() => lease.stop().then(() => own.close()));
      return lease;
    },
    nodeState: async (name: string) =>
      (await store.get(nodeKind, { name }))?.status.conditions?.find(({ type }) => type === "Schedulable")?.reason,
    createSandbox: (name: string) =>
      store.create(sandboxKind, {
        metadata: { namespace, name, finalizers: [vmFinalizer] },
        spec: SandboxSpec.parse({}),
      }),
    reasonOf: async (name: string) => (await get(name))?.status.reason,
    /** How many sandboxes there are with each reason. */
    async tally() {
      const counts: Record<string, number> = {};
      for (const { status } of await sandboxes())
        counts[String(status.reason)] = (counts[String(status.reason)] ?? 0) + 1;
      return counts;
    },
    async complete(name: string) {
      const sandbox = (await get(name)) ?? expect.unreachable(`${name} is gone`);
      await store.updateStatus(sandboxKind, transition(sandbox, { reason: "Completed", message: "" }, clock.now()));
    },
  };
}
