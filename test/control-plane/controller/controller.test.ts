import { beforeEach, describe, expect, test } from "vitest";
import { nodeKind } from "../../../src/resources/node.ts";
import { sandboxKind, vmFinalizer } from "../../../src/resources/sandbox.ts";
import { templateKind } from "../../../src/resources/template.ts";
import { namespace, startHarness } from "./harness.ts";

let h: Awaited<ReturnType<typeof startHarness>>;

beforeEach(async () => {
  h = await startHarness();
  await h.addNode("one", 2);
  await h.settle();
});

async function expectReasons(reasons: Record<string, string>) {
  await h.settle();
  expect(await h.reasons()).toEqual(reasons);
}

describe("scheduling", () => {
  test("takes one write, and sizes from the sandbox, then its template, then the defaults", async () => {
    await h.createTemplate("big", { resources: { cpu: 2, memory: "1Gi" } });
    await h.settle();
    const created = await h.create("a", { template: "big", resources: { memory: "600Mi" } });
    await h.settle();
    const { metadata, status } = await h.read("a");
    expect(status).toMatchObject({
      phase: "Starting",
      placement: { node: "one", engine: "qemu", isolation: "Emulated" },
      size: { cpu: 2, memoryMiB: 768, diskMiB: 2048 },
    });
    expect(Number(metadata.resourceVersion)).toBe(Number(created.metadata.resourceVersion) + 1);
  });

  test("adds the finalizer to a manifest that came without it", async () => {
    await h.create("a", {}, ["a.test/other"]);
    await expectReasons({ a: "Scheduled" });
    expect((await h.read("a")).metadata.finalizers).toEqual(["a.test/other", vmFinalizer]);
  });

  test("keeps a waiting sandbox's reason true as the world changes", async () => {
    await h.create("a", { template: "late" });
    await expectReasons({ a: "TemplateNotFound" });
    await h.createTemplate("late", { resources: { cpu: 4 } });
    await expectReasons({ a: "Unschedulable" });
    await h.addNode("two", 4);
    await expectReasons({ a: "Scheduled" });
  });

  test("never lowers isolation", async () => {
    await h.create("a", { isolation: "UserKernel" });
    await expectReasons({ a: "Unschedulable" });
  });

  test("sees a template that its watch has not shown yet", async () => {
    h.holdWatch(templateKind);
    await h.createTemplate("fresh");
    await h.create("a", { template: "fresh" });
    await expectReasons({ a: "Scheduled" });
  });

  test("gives freed room to the sandbox that has waited longest, and does not rewrite the others", async () => {
    for (const name of ["a", "b", "z", "c"]) await h.create(name);
    await expectReasons({ a: "Scheduled", b: "Scheduled", z: "NoCapacity", c: "NoCapacity" });
    const waiting = await h.read("c");
    await h.report("a", "Completed");
    await expectReasons({ a: "Completed", b: "Scheduled", z: "Scheduled", c: "NoCapacity" });
    expect(await h.read("c")).toEqual(waiting);
  });

  test("never overbooks while its watch shows none of its placements", async () => {
    await Promise.all(Array.from({ length: 50 }, (_, index) => h.create(`s${index}`, { resources: { cpu: 3 } })));
    await h.settle();
    h.holdWatch(sandboxKind);
    await h.addNode("two", 30);
    await h.settle();
    expect(Object.values(await h.reasons()).filter((reason) => reason === "Scheduled")).toHaveLength(10);
  });

  test("counts a placement whose answer was lost", async () => {
    for (const name of ["a", "b"]) await h.create(name, { resources: { cpu: 3 } });
    await h.settle();
    const release = h.holdWatch(sandboxKind);
    h.faults.answersToLose = 1;
    await h.addNode("two", 3);
    await h.settle();
    h.clock.advance(1000);
    await h.settle();
    release();
    await expectReasons({ a: "Scheduled", b: "NoCapacity" });
  });

  test("takes room back from a placement that lost a race with a delete", async () => {
    for (const name of ["a", "b"]) await h.create(name, { resources: { cpu: 3 } });
    await h.settle();
    const release = h.holdWatch(sandboxKind);
    await h.remove("a");
    await h.addNode("two", 3);
    await h.settle();
    release();
    await expectReasons({ b: "Scheduled" });
  });

  test("counts what is placed already after a restart", async () => {
    await h.create("z", { resources: { cpu: 2 } });
    await h.settle();
    await h.whileStopped(() => h.create("a"));
    await expectReasons({ a: "NoCapacity", z: "Scheduled" });
  });
});

describe("expiry", () => {
  const isDeleted = async (name: string) => {
    await h.settle();
    return (await h.read(name)).metadata.deletionTimestamp !== undefined;
  };

  test("deletes a sandbox once its time is up, and never one with no limit", async () => {
    await h.create("a", { ttlSeconds: 10 });
    await h.create("forever", { ttlSeconds: 0 });
    await h.settle();
    h.clock.advance(10_000);
    expect(await isDeleted("a")).toBe(false);
    h.clock.advance(1000);
    expect(await isDeleted("a")).toBe(true);
    h.clock.advance(2 ** 31 * 1000);
    expect(await isDeleted("forever")).toBe(false);
  });

  test("yields to an extension that its watch has not shown yet", async () => {
    await h.create("a", { ttlSeconds: 2 });
    await h.settle();
    const release = h.holdWatch(sandboxKind);
    await h.setTtl("a", 100);
    h.clock.advance(5000);
    expect(await isDeleted("a")).toBe(false);
    release();
    expect(await isDeleted("a")).toBe(false);
    h.clock.advance(96_000);
    expect(await isDeleted("a")).toBe(true);
  });

  test("follows a shortened life, and removes an outcome and a waiting sandbox too", async () => {
    await h.create("ended");
    await h.create("waiting", { template: "absent", ttlSeconds: 1 });
    await h.settle();
    await h.report("ended", "Completed");
    await h.setTtl("ended", 1);
    await h.settle();
    h.clock.advance(2000);
    await expectReasons({});
  });
});

describe("deletion", () => {
  test("leaves a live sandbox, and its room, to its node", async () => {
    await h.create("a", { resources: { cpu: 2 } });
    await h.create("b");
    await h.settle();
    await h.remove("a");
    await expectReasons({ a: "Scheduled", b: "NoCapacity" });

    const sandbox = await h.read("a");
    await h.store.update(sandboxKind, { ...sandbox, metadata: { ...sandbox.metadata, finalizers: [] } });
    await expectReasons({ b: "Scheduled" });
  });

  test("lifts only its own finalizer from a sandbox that has no VM", async () => {
    await h.create("a", { template: "absent" }, [vmFinalizer, "a.test/other"]);
    await h.remove("a");
    await h.settle();
    expect((await h.read("a")).metadata.finalizers).toEqual(["a.test/other"]);
  });
});

describe("a lost node", () => {
  test("fails its live sandboxes, keeps outcomes, and blocks no delete", async () => {
    await h.create("ended");
    await h.settle();
    await h.report("ended", "Completed");
    for (const name of ["live", "deleted"]) await h.create(name);
    await h.settle();
    await h.remove("deleted");
    await h.store.delete(nodeKind, { name: "one" });
    await expectReasons({ ended: "Completed", live: "NodeLost" });
    await h.remove("live");
    await expectReasons({ ended: "Completed" });
  });

  test("is not one that the watch has merely not shown yet", async () => {
    await h.create("a");
    await h.settle();
    h.holdWatch(nodeKind);
    await h.addNode("unseen", 2);
    const sandbox = await h.read("a");
    const placement = { node: "unseen", engine: "qemu", isolation: "Emulated" } as const;
    await h.store.updateStatus(sandboxKind, { ...sandbox, status: { ...sandbox.status, placement } });
    await expectReasons({ a: "Scheduled" });
  });
});

test("a template is Ready once a node can run it", async () => {
  const conditions = async () => {
    await h.settle();
    return (await h.store.get(templateKind, { namespace, name: "wide" }))?.status.conditions.slice(0, 1);
  };
  await h.createTemplate("wide", { resources: { cpu: 8 } });
  expect(await conditions()).toMatchObject([{ type: "Ready", status: "False", reason: "Unschedulable" }]);
  await h.addNode("two", 8);
  expect(await conditions()).toMatchObject([{ type: "Ready", status: "True", observedGeneration: 1 }]);
});

test("metrics count sandboxes by phase, reconciles and the queue", async () => {
  for (const name of ["a", "b", "c", "d"]) await h.create(name);
  await h.settle();
  await h.report("a", "Started");
  await h.remove("d");
  await h.settle();
  const text = await h.metrics.metrics();
  for (const phase of ["Pending", "Starting", "Running"]) expect(text).toContain(`space_sandboxes{phase="${phase}"} 1`);
  expect(text).toContain('space_sandboxes{phase="Failed"} 0');
  expect(text).toContain('space_controller_queue_depth{kind="Sandbox"} 0');
  expect(text).toMatch(/space_controller_reconciles_total\{kind="Sandbox",result="done"\} [1-9]/);
});
