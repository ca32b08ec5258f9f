import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { systemClock as clock } from "../../../../src/resources/clock.ts";
import { sessionKind, SessionSpec } from "../../../../src/resources/session.ts";
import { openRepository } from "../../../../src/storage/snapshots/open.ts";
import { startCluster, type TestCluster } from "../../../support/kube.ts";
import { scratchStorage } from "../../../support/storage.ts";
import { install } from "../cluster/installation.ts";
import { NodeDouble } from "./node-double.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

test("a session is paused, rewound, forked and lost across leaders, and leaves a namespace that is being deleted", async () => {
  const h = await install(cluster);
  const { namespace, store } = h;
  const { blobs, keys } = await scratchStorage();
  const node = new NodeDouble(store, openRepository({ blobs, keys: keys.open, clock }), clock);
  await node.start();
  onTestFinished(() => node.stop());
  const lead = (identity: string) => h.startReplica(identity, { blobs, keys, nodes: (name) => node.control(name) });

  const kubectl = (...args: string[]) => cluster.kubectl(["-n", namespace, ...args]);
  const create = (name: string, spec = {}) =>
    store.create(sessionKind, { metadata: { namespace, name }, spec: SessionSpec.parse(spec) });
  const patch = (spec: object) =>
    kubectl("patch", "sessions.space.dev", "a", "--type=merge", "-p", JSON.stringify({ spec }));
  const statusOf = async (name: string) => (await store.get(sessionKind, { namespace, name }))?.status;
  async function vmOf(name: string, run: number) {
    await expect.poll(() => statusOf(name)).toMatchObject({ reason: "Started", run });
    return node.vms.get((await statusOf(name))?.sandbox?.uid ?? "") ?? expect.unreachable(`${name} has no VM`);
  }

  await h.addNode("one");
  const first = lead("first");
  await create("a");
  const vm = Object.assign(await vmOf("a", 1), { memory: "past" });
  const past = await node.snapshot(vm);
  vm.memory = "present";
  await patch({ state: "Paused" });
  await expect.poll(() => statusOf("a")).toMatchObject({ phase: "Paused" });

  await first.stop();
  lead("second");
  await create("b", { from: { session: "a" } });
  expect((await vmOf("b", 1)).memory).toBe("present");
  await patch({ state: "Running", restore: { snapshot: past.id, requestId: "1" } });
  await node.end(await vmOf("a", 2), "VmCrashed");
  expect((await vmOf("a", 3)).memory).toBe("past");
  await expect
    .poll(() => kubectl("get", "events", "--field-selector=involvedObject.name=a", "-o", "jsonpath={.items[*].reason}"))
    .toMatch(/^(?=.*Paused)(?=.*Rewound)(?=.*RolledBack)/);

  // This cluster has no namespace controller, so the test does its work.
  await kubectl("delete", "namespace", namespace, "--wait=false");
  await kubectl("delete", "sandboxes.space.dev", "--all");
  await kubectl("delete", "sessions.space.dev", "--all");
  expect({ vms: node.vms.size, sandboxes: await h.sandboxes() }).toEqual({ vms: 0, sandboxes: [] });
});
