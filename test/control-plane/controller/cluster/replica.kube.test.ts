import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { nodeKind } from "../../../../src/resources/node.ts";
import { sandboxKind } from "../../../../src/resources/sandbox.ts";
import { tenantKind } from "../../../../src/resources/tenant.ts";
import { leasesIn } from "../../../../src/storage/kubernetes/lease.ts";
import { startRelay } from "../../../storage/store/kubernetes/relay.ts";
import { startCluster, type TestCluster } from "../../../support/kube.ts";
import { install } from "./installation.ts";

let cluster: TestCluster;
let h: Awaited<ReturnType<typeof install>>;

beforeAll(async () => void (cluster = await startCluster({ collectGarbage: true })));
afterAll(() => cluster?.stop());
beforeEach(async () => void (h = await install(cluster)));

const createMany = (prefix: string, count: number) =>
  Promise.all(Array.from({ length: count }, (_, index) => h.createSandbox(`${prefix}${index}`)));

async function leaseHolders() {
  const leases = await h.list<{ metadata: { name: string }; spec: { holderIdentity?: string } }>(leasesIn(h.namespace));
  return Object.fromEntries(leases.map(({ metadata, spec }) => [metadata.name, spec.holderIdentity]));
}

async function eventsAbout(name: string) {
  const query = { fieldSelector: `involvedObject.name=${name}` };
  return (await h.list<{ type: string; reason: string }>("/api/v1/events", query))
    .map(({ type, reason }) => `${type} ${reason}`)
    .sort();
}

describe("election", () => {
  test("a leader that stops releases the Lease, and quotas hold through the change under concurrent creates", async () => {
    await h.addNode("roomy");
    await h.store.create(tenantKind, { metadata: { name: h.namespace }, spec: { quotas: { sandboxes: 25 } } });
    const first = h.startReplica("first");
    await expect.poll(first.leads).toBe(true);
    await createMany("a", 10);
    await expect.poll(h.tally).toEqual({ Scheduled: 10 });

    await Promise.all([
      createMany("b", 40),
      expect
        .poll(() => h.reasonOf("b0"))
        .toBeDefined()
        .then(first.stop),
    ]);
    expect(await leaseHolders()).toEqual({ "space-controller": undefined });
    const rivals = [h.startReplica("second"), h.startReplica("third")];
    await createMany("c", 10);
    await expect.poll(h.tally).toEqual({ Scheduled: 25, QuotaExceeded: 35 });
    expect((await Promise.all(rivals.map(({ leads }) => leads()))).sort()).toEqual([false, true]);
  });

  test("a leader that is cut off stops before its standby starts, and later leads again from current state", async () => {
    await h.addNode("pair", 2);
    const relay = await startRelay(cluster);
    const first = h.startReplica("first", { kubeconfig: relay.kubeconfig });
    await h.createSandbox("a");
    await expect.poll(h.tally).toEqual({ Scheduled: 1 });
    const second = h.startReplica("second");

    relay.cut();
    await expect.poll(first.leads).toBe(false);
    expect(await leaseHolders()).toEqual({ "space-controller": "first" });
    await createMany("b", 3);
    await expect.poll(h.tally).toEqual({ Scheduled: 2, NoCapacity: 2 });
    expect(await second.leads()).toBe(true);

    relay.mend();
    await second.stop();
    await h.createSandbox("c");
    await expect.poll(h.tally).toEqual({ Scheduled: 2, NoCapacity: 3 });
    expect(await first.leads()).toBe(true);
  });
});

describe("a node", () => {
  test("outlasts an outage, is lost when it falls silent, stays lost under a new leader, and comes back", async () => {
    const relay = await startRelay(cluster);
    const options = { kubeconfig: relay.kubeconfig, nodeLostSeconds: 15 };
    const agent = h.keepAlive("frail", relay.kubeconfig);
    await h.addNode("frail");
    const first = h.startReplica("first", options);
    await h.createSandbox("before");
    await expect.poll(h.tally).toEqual({ Scheduled: 1 });

    relay.cut();
    await expect.poll(first.leads).toBe(false);
    relay.mend();
    await h.createSandbox("after");
    await expect.poll(h.tally).toEqual({ Scheduled: 2 });

    await agent.stop();
    await expect.poll(h.tally).toEqual({ NodeLost: 2 });
    expect(await cluster.kubectl(["get", "sandboxnodes"])).toMatch(/frail +False +AgentSilent/);
    await h.store.delete(sandboxKind, { namespace: h.namespace, name: "before" });
    await expect.poll(() => h.get("before")).toBeUndefined();
    await expect.poll(() => eventsAbout("after")).toEqual(["Warning NodeLost"]);

    await first.stop();
    h.startReplica("second", options);
    await h.createSandbox("waits");
    await expect.poll(() => h.reasonOf("waits")).toBe("NoCapacity");
    h.keepAlive("frail");
    await expect.poll(() => h.reasonOf("waits")).toBe("Scheduled");
    // The outage may have made it late once before.
    await expect
      .poll(async () => new Set(await eventsAbout("frail")))
      .toEqual(new Set(["Warning AgentLate", "Warning AgentSilent", "Normal Available"]));
  });

  test("is guarded until it is cordoned and empty, and goes with its Kubernetes node", async () => {
    const inNamespace = `/api/v1/namespaces/${h.namespace}`;
    const containers = (image: string) => ({ template: { spec: { containers: [{ name: "guard", image }] } } });
    const guards = async () => {
      const pods = await h.list<{ spec: { nodeName: string; containers: { image: string }[] } }>(`${inNamespace}/pods`);
      return pods.map(({ spec }) => `${spec.nodeName} ${spec.containers[0]?.image}`);
    };
    await h.create(`${inNamespace}/serviceaccounts`, { metadata: { name: "default" } });
    await h.create(`${inNamespace}/podtemplates`, { metadata: { name: "space-drain-guard" }, ...containers("old") });
    await h.create("/api/v1/nodes", { metadata: { name: "worker" } });
    const agent = h.keepAlive("worker");
    await h.addNode("worker");
    h.startReplica("only");
    await h.createSandbox("busy");
    await expect.poll(guards).toEqual(["worker old"]);
    await expect.poll(h.tally).toEqual({ Scheduled: 1 });
    await h.kube.call({
      method: "PATCH",
      path: `${inNamespace}/podtemplates/space-drain-guard`,
      body: containers("new"),
    });
    await expect.poll(guards).toEqual(["worker new"]);

    await cluster.kubectl(["cordon", "worker"]);
    await expect.poll(() => h.nodeState("worker")).toBe("Cordoned");
    await h.createSandbox("late");
    await expect.poll(() => h.reasonOf("late")).toBe("NoCapacity");
    expect(await guards()).toEqual(["worker new"]);
    await h.complete("busy");
    await expect.poll(guards).toEqual([]);

    await cluster.kubectl(["uncordon", "worker"]);
    await expect.poll(() => h.reasonOf("late")).toBe("Scheduled");
    await expect.poll(guards).toEqual(["worker new"]);

    await agent.stop();
    await cluster.kubectl(["delete", "node", "worker"]);
    await expect.poll(() => h.store.get(nodeKind, { name: "worker" })).toBeUndefined();
    await expect.poll(() => h.reasonOf("late")).toBe("NodeLost");
    await expect.poll(guards).toEqual([]);
    await expect.poll(leaseHolders).toEqual({ "space-controller": "only" });
  });
});

test("a Tenant gets its namespace, or says why not", async () => {
  const ready = async (name: string) => (await h.store.get(tenantKind, { name }))?.status.conditions[0];
  // With no namespace controller here, it stays in deletion.
  await h.store.ensureNamespace("leaving");
  await h.kube.call({ method: "DELETE", path: "/api/v1/namespaces/leaving" });
  h.startReplica("only");
  for (const name of ["fresh", "leaving"]) await h.store.create(tenantKind, { metadata: { name }, spec: {} });

  await expect.poll(() => ready("fresh")).toMatchObject({ status: "True" });
  expect(await cluster.kubectl(["get", "namespace", "fresh"])).toContain("Active");
  await expect
    .poll(() => ready("leaving"))
    .toMatchObject({ status: "False", message: expect.stringMatching(/being deleted/) });
});

test("watches that stall in silence, and then get a 410, converge with one watch for each kind", async () => {
  const kindsWatched = 10;
  await h.addNode("single", 1);
  const relay = await startRelay(cluster);
  h.startReplica("only", { kubeconfig: relay.kubeconfig });
  await createMany("old", 2);
  await expect.poll(h.tally).toEqual({ Scheduled: 1, NoCapacity: 1 });
  await expect.poll(relay.openWatches).toBe(kindsWatched);

  relay.stall();
  relay.faults.push(...Array<"expired">(kindsWatched).fill("expired"));
  const waiting = (await h.sandboxes()).find(({ status }) => !status.placement) ?? expect.unreachable();
  await h.store.delete(sandboxKind, waiting.metadata);
  await h.createSandbox("new");

  await expect.poll(() => h.reasonOf("new"), { timeout: 90_000 }).toBe("NoCapacity");
  await expect.poll(() => h.get(waiting.metadata.name)).toBeUndefined();
  await expect.poll(() => [relay.faults.length, relay.openWatches()]).toEqual([0, kindsWatched]);
  expect(relay.counts.lists).toBeLessThanOrEqual(3 * kindsWatched);
});
