import { expect, test } from "vitest";
import { sandboxKind } from "../../../../src/resources/sandbox.ts";
import { sessionKind, type Session } from "../../../../src/resources/session.ts";
import { Mirror } from "../../../../src/storage/store/mirror.ts";
import { scaled } from "../../../support/scale.ts";
import { eventually, startSessions } from "./harness.ts";

const aTurn = () => new Promise((resolve) => setImmediate(resolve));

/** What the API takes from a status that is about the present spec. */
function brokenPromise({ metadata, spec, status }: Session): string | undefined {
  if (status.observedGeneration !== metadata.generation) return undefined;
  const isRewound = spec.restore?.requestId === status.restored?.requestId;
  if (status.reason === "Started" && (spec.state === "Paused" || !isRewound)) return "Started";
  if (status.phase === "Paused" && (spec.state === "Running" || !isRewound || status.sandbox)) return "Paused";
  if (status.phase === "Running" && !status.sandbox?.name.endsWith(`-${status.run}`)) return "Running";
  return status.rolledBack && "a rollback";
}

test.each(Array.from({ length: scaled({ full: 4, quick: 2 }) }, (_, index) => index + 1))(
  "pauses, resumes and rewinds that race new leaders, stale mirrors and lost answers lose nothing (case 42, seed %i)",
  async (seed) => {
    const h = await startSessions();
    const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
    const broken = new Set<unknown>();
    (await Mirror.open(h.store, sessionKind, new AbortController().signal)).subscribe((_key, session) => {
      if (session && brokenPromise(session)) broken.add(brokenPromise(session));
    });
    const { id } = await h.node.snapshot(await h.run("a", "hello"));

    const moves = [
      () => h.patch("a", { state: "Paused" }),
      () => h.patch("a", { state: "Running" }),
      () => h.patch("a", { state: "Running", restore: { snapshot: id, requestId: String(seed) } }),
      () => h.whileStopped(),
      () => void (h.faults.answersToLose = 1),
    ];
    for (let round = 0; round < scaled({ full: 200, quick: 30 }); round++) {
      await moves[random(moves.length)]?.();
      const release = h.holdWatch(random(2) ? sessionKind : sandboxKind);
      // Real reads of the blob store let the controller get a varying way into its step.
      for (let reads = random(4); reads > 0; reads--) await h.history("a");
      release();
      for (let reads = random(8); reads > 0; reads--) await h.history("a");
      h.clock.advance(100);
      await aTurn();
    }

    h.faults.answersToLose = 0;
    await h.whileStopped(() => h.patch("a", { state: "Running" }));
    expect((await h.vmOf("a")).memory).toBe("hello");
    await h.patch("a", { state: "Paused" });
    await h.remove("a");
    await eventually(() => h.get("a")).toBeUndefined();
    await eventually(h.sandboxes).toEqual([]);
    expect({ broken: [...broken], mostVms: h.node.mostVms, vms: h.node.vms.size }).toEqual({
      broken: [],
      mostVms: 1,
      vms: 0,
    });
  },
);
