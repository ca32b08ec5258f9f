import { beforeEach, describe, expect, test, vi } from "vitest";
import { refOf, sandboxFor } from "../../../../src/control-plane/controller/sessions/binding.ts";
import { thisMachine } from "../../../../src/control-plane/controller/machines.ts";
import { SpaceError } from "../../../../src/resources/errors.ts";
import { nodeKind } from "../../../../src/resources/node.ts";
import { sandboxKind } from "../../../../src/resources/sandbox.ts";
import { historyFinalizer, sessionKind, sessionLabel } from "../../../../src/resources/session.ts";
import { templateKind, TemplateSpec } from "../../../../src/resources/template.ts";
import { namespace } from "../harness.ts";
import { eventually, startSessions, type Harness } from "./harness.ts";

let h: Harness;
beforeEach(async () => void (h = await startSessions()));

describe("a session's sandbox", () => {
  test("is named within 63 characters, follows the session's spec, and has edits reverted", async () => {
    const name = "a".repeat(63);
    await h.create(name, {}, []);
    const { metadata } = (await h.vmOf(name)).sandbox;
    expect(metadata.name).toMatch(/^a{52}-[0-9a-f]{8}-1$/);
    expect((await h.read(name)).metadata.finalizers).toEqual([historyFinalizer]);

    await h.patch(name, { idleSeconds: 5 });
    await h.change(sandboxKind, metadata.name, (sandbox) => {
      sandbox.spec.ttlSeconds = 1;
      sandbox.metadata.labels = {};
    });
    await eventually(h.sandboxes).toMatchObject([
      { metadata: { labels: { [sessionLabel]: name } }, spec: { ttlSeconds: 0, session: { idleSeconds: 5 } } },
    ]);
    const rebind = h.change(sandboxKind, metadata.name, ({ spec }) => Object.assign(spec.session ?? {}, { run: 2 }));
    await expect(rebind).rejects.toThrow("spec.session.run");
  });

  test("is the only one that is placed with its binding", async () => {
    await h.run("a", "");
    const next = sandboxFor(await h.read("a"), undefined, undefined);
    await h.store.create(sandboxKind, next);
    await eventually(h.sandboxes).toHaveLength(1);

    await h.store.create(sandboxKind, { ...next, metadata: { namespace: "other", name: "copy" } });
    await eventually(h.sandboxes).toMatchObject([{}, { status: { reason: "SessionNotFound" } }]);
    expect(h.node.mostVms).toBe(1);
  });

  test("says while its snapshots fail", async () => {
    const { sandbox } = await h.run("a", "");
    const snapshotFailure = { since: "noon", code: "unavailable", message: "" };
    await h.node.report(sandbox, { reason: "Started", message: "", snapshotFailure });
    await eventually(() => h.conditionOf("a", "Durable")).toBe("SnapshotsFailing");
    await h.node.report(sandbox, { reason: "Started", message: "", snapshotFailure: undefined });
    await eventually(() => h.conditionOf("a", "Durable")).toBe("SnapshotsStored");
  });
});

describe("pausing", () => {
  test("frees the VM, and a resume carries on at the first size, on the same node, with no template", async () => {
    const template = { metadata: { namespace, name: "big" }, spec: TemplateSpec.parse({ resources: { cpu: 2 } }) };
    await h.addNode("two");
    await h.store.create(templateKind, template);
    const { node } = (await h.run("a", "hello", { template: "big" })).sandbox.status.placement ?? {};
    await h.pause("a");
    expect(h.node.vms.size).toBe(0);
    await eventually(h.sandboxes).toEqual([]);

    await h.store.delete(templateKind, template.metadata);
    await h.patch("a", { state: "Running" });
    expect((await h.vmOf("a")).memory).toBe("hello");
    await h.reaches("a", { run: 2, timeline: 1, size: { cpu: 2 }, placement: { node } });
    expect(h.notices).toEqual(["Normal a Started", "Normal a Paused", "Normal a Started"]);
    expect(await h.metrics.metrics()).toContain('space_sessions{phase="Running"} 1');
  });

  test("needs no VM for a session that is new or waiting", async () => {
    await h.create("new", { state: "Paused" });
    expect(await h.reaches("new", { phase: "Paused" })).not.toHaveProperty("run");
    await h.create("waiting", { isolation: "Hardware" });
    await h.reaches("waiting", { reason: "Unschedulable" });
    expect(await h.pause("waiting")).not.toHaveProperty("rolledBack");
    await eventually(h.sandboxes).toEqual([]);
  });

  test("that fails leaves the session running, says why, and is tried again (case 18)", async () => {
    await h.run("a", "hello");
    h.node.faults.suspend = true;
    await h.patch("a", { state: "Paused" });
    await h.reaches("a", { reason: "Started", pauseFailure: { code: "storage_full", generation: 2 } });
    h.clock.advance(10_000);
    await h.reaches("a", { reason: "Started", retry: { failures: 2 } });
    h.node.faults.suspend = false;
    h.clock.advance(30_000);
    expect(await h.reaches("a", { phase: "Paused" })).not.toHaveProperty("pauseFailure");
  });
});

test("a session that has slept stays Idle until the annotation, or a pause and a resume, wakes it", async () => {
  await h.node.end(await h.run("a", "hello"), "Slept");
  await h.reaches("a", { phase: "Idle" });
  await h.patch("a", { idleSeconds: 1 });
  await h.reaches("a", { phase: "Idle", run: 1 });
  await h.wake("a");
  await h.node.end(await h.vmOf("a"), "Slept");
  await h.reaches("a", { phase: "Idle", run: 2 });

  await h.whileStopped(async () => {
    await h.patch("a", { state: "Paused" });
    await h.patch("a", { state: "Running" });
  });
  expect((await h.vmOf("a")).memory).toBe("hello");
});

describe("moving", () => {
  test("loses nothing when its node stops or is cordoned", async () => {
    const cordoned = new Set<string>();
    const listeners: ((name: string) => void)[] = [];
    h = await startSessions({
      machines: {
        ...thisMachine,
        observe: (name) => ({ agent: "alive", cordoned: cordoned.has(name) }),
        subscribe: (listener) => void listeners.push(listener),
      },
    });
    await h.node.end(await h.run("a", "hello"), "Evacuated");
    await h.reaches("a", { reason: "Started", run: 2 });

    await h.addNode("two");
    cordoned.add("one");
    for (const listener of listeners) listener("one");
    const status = await h.reaches("a", { reason: "Started", run: 3, timeline: 1, placement: { node: "two" } });
    expect(status).not.toHaveProperty("rolledBack");
    expect((await h.vmOf("a")).memory).toBe("hello");
  });

  test("after a lost node rolls back, says how far, and fences the old VM (case 43)", async () => {
    const old = await h.run("a", "kept");
    const { id } = await h.node.snapshot(old);
    old.memory = "lost";
    h.clock.advance(42_000);
    await h.addNode("two");
    await h.store.delete(nodeKind, { name: "one" });

    await h.reaches("a", {
      reason: "Started",
      timeline: 2,
      rolledBack: { reason: "NodeLost", snapshot: id, seconds: 42 },
    });
    expect((await h.vmOf("a")).memory).toBe("kept");
    await expect(h.node.snapshot(old)).rejects.toMatchObject({ code: "fenced" });
    expect(h.notices).toContain("Warning a RolledBack");
  });

  test("fences a lost VM even if the session stays paused", async () => {
    const old = await h.run("a", "");
    h.node.faults.suspend = true;
    await h.patch("a", { state: "Paused" });
    await h.reaches("a", { retry: { of: "Suspend" } });
    await h.store.delete(nodeKind, { name: "one" });
    await h.reaches("a", { phase: "Paused", rolledBack: { reason: "NodeLost" } });
    await expect(h.node.snapshot(old)).rejects.toMatchObject({ code: "fenced" });
  });

  test("backs off from a second loss", async () => {
    await h.node.end(await h.run("a", ""), "VmCrashed");
    await h.reaches("a", { reason: "Started", run: 2 });
    await h.store.delete(sandboxKind, (await h.vmOf("a")).sandbox.metadata);
    await h.reaches("a", { reason: "Moving", run: 2, timeline: 3, rolledBack: { reason: "SandboxDeleted" } });
    await eventually(() => h.clock.pendingMs).toContain(1000);
    expect(await h.sandboxes()).toEqual([]);
    h.clock.advance(1000);
    await h.reaches("a", { reason: "Started", run: 3 });
  });
});

test("a session that fails to start stays Failed until it is woken", async () => {
  h.node.faults.start = "StartFailed";
  await h.create("a");
  await h.reaches("a", { phase: "Failed", reason: "StartFailed", message: "It did not start." });
  h.node.faults.start = undefined;
  await h.patch("a", { idleSeconds: 1 });
  await h.reaches("a", { phase: "Failed" });
  await h.wake("a");
  await h.reaches("a", { reason: "Started", run: 2, timeline: 1 });
});

test("a resume that fails to start is tried four times more by itself", async () => {
  await h.run("a", "");
  await h.pause("a");
  h.node.faults.start = "StartFailed";
  await h.patch("a", { state: "Running" });
  for (const [index, seconds] of [5, 15, 60, 300].entries()) {
    await h.reaches("a", { phase: "Failed", run: index + 2, retry: { failures: index + 1 } });
    h.clock.advance(seconds * 1000);
  }
  expect(await h.reaches("a", { phase: "Failed", run: 6 })).not.toHaveProperty("retry");
});

test("a session waits out a blob store that fails, and says so", async () => {
  await h.run("a", "hello");
  await h.pause("a");
  const outage = vi.spyOn(h.storage.blobs, "create").mockRejectedValue(new SpaceError("unavailable", "It is down."));
  await h.patch("a", { state: "Running" });
  await h.reaches("a", { reason: "StorageUnavailable", message: "It is down." });
  outage.mockRestore();
  await eventually(() => (h.clock.advance(100), h.node.vms.size)).toBe(1);
  expect((await h.vmOf("a")).memory).toBe("hello");
});

test("a paused session whose snapshots have vanished fails, and does not begin again from its template", async () => {
  await h.run("a", "hello");
  await h.pause("a");
  await h.whileStopped(async () => {
    for await (const { name } of h.storage.blobs.list({ prefix: "snapshots/" })) await h.storage.blobs.delete(name);
  });
  await h.patch("a", { state: "Running" });
  await h.reaches("a", { phase: "Failed", reason: "SnapshotNotFound" });
  expect(h.node.vms.size).toBe(0);
});

describe("expiry (case 16)", () => {
  test("pauses once for each deadline", async () => {
    await h.run("a", "", { ttlSeconds: 2 });
    h.clock.advance(3000);
    await eventually(() => h.read("a")).toMatchObject({ spec: { state: "Paused" }, status: { phase: "Paused" } });
    await h.patch("a", { state: "Running" });
    await h.reaches("a", { reason: "Started" });
    await h.patch("a", { ttlSeconds: 5 });
    await h.reaches("a", { reason: "Started" });
    h.clock.advance(3000);
    await eventually(() => h.read("a")).toMatchObject({ status: { phase: "Paused" } });
  });

  test.each(["Pause", "Delete"])("to %s loses to an extension that the mirror has not shown", async (onExpiry) => {
    await h.run("a", "", { ttlSeconds: 2, onExpiry });
    const release = h.holdWatch(sessionKind);
    await h.patch("a", { ttlSeconds: 10 });
    h.clock.advance(3000);
    await eventually(() => h.metrics.metrics()).toContain('kind="Session",result="stale"');
    release();
    await h.reaches("a", { reason: "Started", observedGeneration: 2 });
    h.clock.advance(8000);
    await eventually(async () => (await h.get("a"))?.status.phase).toBe(onExpiry === "Pause" ? "Paused" : undefined);
  });
});

test("deletion ends the VM, hides the history and leaves no sandbox", async () => {
  const vm = await h.run("a", "");
  await h.node.snapshot(vm);
  const ref = refOf(await h.read("a"));
  await h.remove("a");
  await eventually(() => h.get("a")).toBeUndefined();
  expect(h.node.vms.size).toBe(0);
  expect(await h.sandboxes()).toEqual([]);
  expect(await h.repository.newest(ref)).toBeUndefined();
});

test("sessions are admitted one at a time, and the oldest waiter gets freed room", async () => {
  await h.setTenant({ quotas: { sessions: 2 } });
  await Promise.all(["a", "b", "c", "d"].map((name) => h.create(name, { state: "Paused" })));
  await h.reaches("d", { reason: "QuotaExceeded" });
  await h.whileStopped();
  await h.remove("a");
  await h.reaches("c", { phase: "Paused" });
  await h.patch("d", { state: "Running" });
  await h.reaches("d", { reason: "QuotaExceeded" });
  await h.setTenant({ quotas: { sessions: 3 } });
  await h.reaches("d", { reason: "Started" });
  h.clock.advance(10_000);
  await eventually(h.tenant).toMatchObject({ status: { usage: { sessions: 3 } } });
});
