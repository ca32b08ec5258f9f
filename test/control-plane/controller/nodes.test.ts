import { expect, test } from "vitest";
import { thisMachine } from "../../../src/control-plane/controller/machines.ts";
import { nodeKind } from "../../../src/resources/node.ts";
import { startHarness } from "./harness.ts";

test("a node whose agent is late keeps its sandboxes, and gets no more until it is heard", async () => {
  const fakeMachine = { agent: "alive", cordoned: false, changed: undefined };
  const h = await startHarness({
    machines: { ...thisMachine, observe: () => fakeMachine, subscribe: (listener) => (fakeMachine.changed = listener) },
  });
  const hear = (agent) => (Object.assign(fakeMachine, { agent }).changed("one"), h.settle());
  await h.addNode("one", 2);
  await h.create("early");
  await h.settle();
  await hear("late");
  await h.create("after");
  await h.settle();
  expect(await h.reasons()).toEqual({ early: "Scheduled", after: "NoCapacity" });
  // As a new leader finds it.
  await hear("unknown");
  expect(await h.reasons()).toEqual({ early: "Scheduled", after: "NoCapacity" });
  await hear("alive");
  expect(await h.reasons()).toEqual({ early: "Scheduled", after: "Scheduled" });

  for (const agent of ["silent", "unknown", "late"]) await hear(agent);
  expect(h.notices.filter((notice) => notice.includes(" one ")).at(-1)).toBe("Warning one AgentSilent");
});

test("a node on which no engine works says so", async () => {
  const h = await startHarness();
  const read = async () => (await h.settle(), h.store.get(nodeKind, { name: "one" }));
  await h.addNode("one", 2);
  const node = await read();
  await h.store.updateStatus(nodeKind, { ...node, status: { ...node.status, engines: [] } });
  expect((await read()).status.conditions).toMatchObject([
    { type: "Ready", status: "True" },
    { type: "Schedulable", status: "False", reason: "NoEngine" },
  ]);
  expect(h.notices).toEqual(["Warning one NoEngine"]);
});
