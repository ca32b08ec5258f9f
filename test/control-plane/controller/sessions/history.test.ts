import { beforeEach, describe, expect, test } from "vitest";
import { refOf } from "../../../../src/control-plane/controller/sessions/binding.ts";
import { sessionKind } from "../../../../src/resources/session.ts";
import { eventually, startSessions, type Harness } from "./harness.ts";

let h: Harness;
beforeEach(async () => void (h = await startSessions()));

/** A running session that remembers "present", with one snapshot from when it remembered "past". */
async function withPast(name: string, spec = {}) {
  const vm = await h.run(name, "past", spec);
  const past = await h.node.snapshot(vm);
  h.clock.advance(1000);
  vm.memory = "present";
  return { vm, past };
}

describe("a rewind", () => {
  test("keeps the present, so that it can be undone, and happens once", async () => {
    const { past } = await withPast("a");
    await h.patch("a", { restore: { at: past.createdAt, requestId: "back" } });
    await h.reaches("a", {
      reason: "Started",
      run: 2,
      timeline: 2,
      restored: { requestId: "back", snapshot: past.id },
    });
    expect((await h.vmOf("a")).memory).toBe("past");

    const [, present] = await h.history("a");
    await h.patch("a", { restore: { snapshot: present?.id, requestId: "undo" } });
    expect((await h.vmOf("a")).memory).toBe("present");
    await h.whileStopped(() => h.patch("a", { idleSeconds: 1 }));
    await h.reaches("a", { reason: "Started", run: 3, timeline: 3 });
  });

  test("to a bad target, or whose present cannot be stored, disturbs nothing", async () => {
    const { vm, past } = await withPast("a");
    await h.patch("a", { restore: { at: "2001-01-01T00:00:00Z", requestId: "1" } });
    await h.reaches("a", { reason: "Started", restored: { failure: { code: "snapshot_not_found" } } });
    h.node.faults.suspend = true;
    await h.patch("a", { restore: { snapshot: past.id, requestId: "2" } });
    await h.reaches("a", { reason: "Started", timeline: 1, restored: { failure: { code: "storage_full" } } });
    expect(await h.vmOf("a")).toBe(vm);
  });

  test("of a paused session leaves it paused", async () => {
    const { past } = await withPast("a");
    await h.pause("a");
    await h.patch("a", { restore: { snapshot: past.id, requestId: "1" } });
    await h.reaches("a", { phase: "Paused", run: 1, restored: { snapshot: past.id } });
    await h.patch("a", { state: "Running" });
    expect((await h.vmOf("a")).memory).toBe("past");
  });

  test("to the disk alone starts a session that no node can load (case 19)", async () => {
    await withPast("a");
    await h.pause("a");
    await h.addNode("one", "newer");
    await h.patch("a", { state: "Running" });
    expect((await h.reaches("a", { reason: "NoCompatibleNode" })).message).toContain("diskOnly");
    await h.patch("a", { restore: { diskOnly: true, requestId: "1" } });
    expect((await h.vmOf("a")).memory).toBe("present");
  });

  test("recovers a failed session", async () => {
    const { past } = await withPast("a");
    await h.pause("a");
    h.node.faults.start = "SnapshotCorrupt";
    await h.patch("a", { state: "Running" });
    await h.reaches("a", { phase: "Failed", reason: "SnapshotCorrupt" });
    h.node.faults.start = undefined;
    await h.patch("a", { restore: { snapshot: past.id, requestId: "1" } });
    expect((await h.vmOf("a")).memory).toBe("past");
  });
});

describe("a fork", () => {
  test("is of the live state or of a point, has its source's size, and outlives its source", async () => {
    const { past } = await withPast("a", { resources: { cpu: 2 } });
    await h.create("now", { from: { session: "a" } });
    await h.create("then", { from: { session: "a", snapshot: past.id }, state: "Paused" });
    expect((await h.vmOf("now")).memory).toBe("present");
    await h.reaches("then", { phase: "Paused", forkedFrom: { session: "a", snapshot: past.id } });

    await h.remove("a");
    await eventually(() => h.get("a")).toBeUndefined();
    await h.patch("then", { state: "Running" });
    expect(await h.vmOf("then")).toMatchObject({ memory: "past", sandbox: { status: { size: { cpu: 2 } } } });
  });

  test("waits for its source, and begins afresh if that has never run", async () => {
    await h.create("b", { from: { session: "a" } });
    await h.reaches("b", { reason: "SourceNotFound" });
    await h.create("a", { state: "Paused" });
    expect((await h.reaches("b", { reason: "Started" })).forkedFrom).toEqual({ session: "a" });
  });

  test("of a point that does not exist fails, and is tried once for each wake", async () => {
    await withPast("a");
    await h.create("b", { from: { session: "a", at: "2001-01-01T00:00:00Z" } });
    await h.reaches("b", { phase: "Failed", reason: "SnapshotNotFound", run: 1 });
    await h.wake("b");
    await h.reaches("b", { phase: "Failed", run: 2 });
  });
});

describe("upkeep", () => {
  const upkeep = <T>(read: () => T) =>
    eventually(() => {
      h.clock.advance(2000);
      return read();
    });

  test("applies a shorter retention soon, but keeps the history of a session whose object is missing", async () => {
    await withPast("a");
    await withPast("missing");
    await Promise.all([h.pause("a"), h.pause("missing")]);
    const missing = refOf(await h.read("missing"));
    await h.whileStopped(async () => {
      await h.change(sessionKind, "missing", ({ metadata }) => (metadata.finalizers = []));
      await h.remove("missing");
    });
    await h.patch("a", { snapshots: { retentionSeconds: 1 } });
    await upkeep(() => h.history("a")).toHaveLength(1);
    expect((await h.repository.list(missing, { limit: 9 })).items).toHaveLength(2);
  });

  test("frees a deleted session's snapshots soon", async () => {
    await h.setTenant({});
    await withPast("a");
    const storedBytes = async () => (await h.tenant())?.status.usage?.storedBytes ?? 0;
    await upkeep(storedBytes).toBeGreaterThan(0);
    const before = await storedBytes();
    await h.remove("a");
    await upkeep(storedBytes).toBeLessThan(before);
  });

  test("trims at the quota, says so, and reports what is stored", async () => {
    await withPast("a");
    await h.pause("a");
    await h.setTenant({ quotas: { storedBytes: 1 } });
    await upkeep(() => h.conditionOf("a", "HistoryKept")).toBe("OverQuota");
    expect(await h.history("a")).toHaveLength(1);
    await eventually(async () => (await h.tenant())?.status.usage?.storedBytes).toBeGreaterThan(1);
    await h.setTenant({});
    await upkeep(() => h.conditionOf("a", "HistoryKept")).toBe("WithinQuota");
  });
});
