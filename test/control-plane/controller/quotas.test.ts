import { beforeEach, describe, expect, test } from "vitest";
import { sandboxKind, SandboxSpec } from "../../../src/resources/sandbox.ts";
import { templateKind } from "../../../src/resources/template.ts";
import { tenantKind } from "../../../src/resources/tenant.ts";
import { namespace, startHarness } from "./harness.ts";

let h: Awaited<ReturnType<typeof startHarness>>;

beforeEach(async () => {
  h = await startHarness({ defaultQuotas: { sandboxes: 3, warmVms: 5 } });
  await h.addNode("one", 100);
  await h.settle();
});

async function expectReasons(reasons: Record<string, string>) {
  await h.settle();
  expect(await h.reasons()).toEqual(reasons);
}

async function countPlaced() {
  await h.settle();
  return Object.values(await h.reasons()).filter((reason) => reason === "Scheduled").length;
}

const createMany = (count: number) => Promise.all(Array.from({ length: count }, (_, index) => h.create(`s${index}`)));

describe("a quota", () => {
  test.each([
    ["sandboxes", { sandboxes: 2 }],
    ["cpu", { cpu: 2 }],
    ["memory", { memory: "1.25Gi" }],
  ])("on %s holds under concurrent creates, and is named", async (name, quotas) => {
    await h.setQuotas(quotas);
    await createMany(40);
    expect(await countPlaced()).toBe(2);
    expect((await h.read("s39")).status).toMatchObject({
      phase: "Pending",
      reason: "QuotaExceeded",
      message: expect.stringContaining(`quota on ${name} is`),
    });
  });

  test("is the installation's where no Tenant sets it, and each namespace has its own", async () => {
    await createMany(5);
    expect(await countPlaced()).toBe(3);
    await h.setQuotas({ cpu: 50 });
    expect(await countPlaced()).toBe(3);
    await h.store.create(sandboxKind, { metadata: { namespace: "other", name: "a" }, spec: SandboxSpec.parse({}) });
    expect(await countPlaced()).toBe(4);
  });

  test("admits the longest waiter when a sandbox ends or it is raised, and evicts nobody when it is lowered", async () => {
    await h.setQuotas({ sandboxes: 1 });
    for (const name of ["a", "z", "b", "c"]) await h.create(name);
    await h.settle();
    await h.report("a", "Completed");
    await expectReasons({ a: "Completed", z: "Scheduled", b: "QuotaExceeded", c: "QuotaExceeded" });
    await h.setQuotas({ sandboxes: 2 });
    await h.settle();
    await h.setQuotas({ sandboxes: 0 });
    await expectReasons({ a: "Completed", z: "Scheduled", b: "Scheduled", c: "QuotaExceeded" });
  });

  test("holds as soon as it is written, before the watch shows it", async () => {
    h.holdWatch(tenantKind);
    await h.setQuotas({ sandboxes: 0 });
    await createMany(20);
    expect(await countPlaced()).toBe(0);
  });

  test("holds while the watch shows no placement, and across a restart", async () => {
    await h.setQuotas({ sandboxes: 0 });
    await createMany(20);
    await h.settle();
    const release = h.holdWatch(sandboxKind);
    await h.setQuotas({ sandboxes: 4 });
    expect(await countPlaced()).toBe(4);
    await h.whileStopped(async () => release());
    expect(await countPlaced()).toBe(4);
  });

  test("is held by a sandbox that waits for a node, which lowering it does not undo", async () => {
    await h.addNode("one", 1);
    await h.setQuotas({ sandboxes: 2 });
    for (const name of ["a", "b", "c", "d"]) await h.create(name, {}, []);
    await expectReasons({ a: "Scheduled", b: "NoCapacity", c: "QuotaExceeded", d: "QuotaExceeded" });
    await h.remove("b");
    await expectReasons({ a: "Scheduled", c: "NoCapacity", d: "QuotaExceeded" });
    await h.setQuotas({ sandboxes: 0 });
    await h.report("a", "Completed");
    await expectReasons({ a: "Completed", c: "Scheduled", d: "QuotaExceeded" });
  });

  test("that frees room costs few tries, however many wait, and all the room is used", async () => {
    const tries = async () => {
      await h.settle();
      const { values } = await h.metrics.getSingleMetric("space_controller_reconciles_total").get();
      return values.reduce((sum, { value }) => sum + value, 0);
    };
    await h.setQuotas({ cpu: 4, sandboxes: 500 });
    await h.create("large", { resources: { cpu: 4 } });
    await createMany(300);
    const before = await tries();
    await h.report("large", "Completed");
    expect((await tries()) - before).toBeLessThan(20);
    expect(await countPlaced()).toBe(4);
  });

  test("goes to the oldest waiter after a restart", async () => {
    await h.setQuotas({ sandboxes: 0 });
    await h.create("z");
    h.clock.advance(1000);
    await h.create("a");
    await h.settle();
    await h.whileStopped(() => h.setQuotas({ sandboxes: 1 }));
    await expectReasons({ z: "Scheduled", a: "QuotaExceeded" });
  });
});

test("warm VMs are granted to older templates first, and anew when a template or the quota changes", async () => {
  const grants = async () => {
    await h.settle();
    const { items } = await h.store.list(templateKind);
    return Object.fromEntries(items.map(({ metadata, status }) => [metadata.name, status.warmPool]));
  };
  await h.createTemplate("old", { warmPool: 3 });
  h.clock.advance(1000);
  await h.createTemplate("new", { warmPool: 4 });
  expect(await grants()).toEqual({ old: 3, new: 2 });
  await h.setQuotas({ warmVms: 2 });
  expect(await grants()).toEqual({ old: 2, new: 0 });
  await h.store.delete(templateKind, { namespace, name: "old" });
  expect(await grants()).toEqual({ new: 2 });
  await h.store.delete(tenantKind, { name: namespace });
  expect(await grants()).toEqual({ new: 4 });
  expect(h.notices).toEqual(["Warning new QuotaExceeded", "Warning old QuotaExceeded", "Normal new Granted"]);

  await h.setQuotas({ memory: "1.75Gi" });
  expect(await grants()).toEqual({ new: 3 });
  h.clock.advance(1000);
  await h.createTemplate("small", { warmPool: 4, resources: { memory: "256Mi" } });
  expect(await grants()).toEqual({ new: 3, small: 1 });
  await h.setQuotas({ cpu: 2 });
  expect(await grants()).toEqual({ new: 2, small: 0 });
});

test("a tenant's usage is written now and then, and never for a sandbox", async () => {
  const read = async () => (await h.settle(), h.store.get(tenantKind, { name: namespace }));
  await h.setQuotas({});
  const before = await read();
  expect(before?.status.conditions).toMatchObject([
    { type: "Ready", status: "True" },
    { type: "KeyAvailable", status: "True" },
  ]);
  await createMany(5);
  await h.createTemplate("warm", { warmPool: 2 });
  expect(await read()).toEqual(before);

  h.clock.advance(10_000);
  const after = await read();
  expect(after?.status.usage).toEqual({
    sessions: 0,
    storedBytes: 0,
    sandboxes: 3,
    cpu: 3,
    memoryMiB: 1536,
    warmVms: 2,
  });
  h.clock.advance(10_000);
  expect(await read()).toEqual(after);
});

test("a Tenant needs a name that a namespace can have", async () => {
  await expect(h.setQuotas({}, "a.b")).rejects.toMatchObject({ code: "invalid_request" });
});

test("only trouble and its end are announced, and not again after a restart", async () => {
  await h.setQuotas({ sandboxes: 1 });
  for (const name of ["fine", "waits"]) await h.create(name);
  await h.settle();
  await h.whileStopped(async () => {});
  await h.report("fine", "Started");
  await h.report("fine", "CommandFailed");
  await h.settle();
  await h.report("waits", "VmCrashed");
  await h.settle();
  expect(h.notices).toEqual(["Warning waits QuotaExceeded", "Normal waits Scheduled", "Warning waits VmCrashed"]);
});
