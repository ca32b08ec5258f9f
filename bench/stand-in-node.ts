import { systemClock } from "../src/resources/clock.ts";
import { hasCode } from "../src/resources/errors.ts";
import type { ObjectKey } from "../src/resources/kind.ts";
import { sandboxKind, transition } from "../src/resources/sandbox.ts";
import { templateKind } from "../src/resources/template.ts";
import { Mirror } from "../src/storage/store/mirror.ts";
import type { ResourceStore } from "../src/storage/store/store.ts";
import { WorkQueue } from "../src/storage/store/work-queue.ts";

/** A stand-in for a node's agent. It makes the agent's reads and writes at once, and runs no VM. */
export async function startStandInNode(store: ResourceStore): Promise<{ stop(): Promise<void> }> {
  const watching = new AbortController();
  const sandboxes = await Mirror.open(store, sandboxKind, watching.signal);

  async function reconcile(key: ObjectKey): Promise<void> {
    const sandbox = sandboxes.get(key);
    if (!sandbox?.status.placement) return;
    const { metadata, spec, status } = sandbox;
    if (metadata.deletionTimestamp) {
      await store.update(sandboxKind, { ...sandbox, metadata: { ...metadata, finalizers: [] } });
    } else if (status.phase === "Starting") {
      await store.get(templateKind, { namespace: metadata.namespace, name: spec.template });
      await store.updateStatus(sandboxKind, transition(sandbox, { reason: "Started", message: "" }, systemClock.now()));
    }
  }

  function onError(error: unknown): void {
    if (!hasCode(error, "conflict", "not_found")) console.error(error);
  }

  const queue = new WorkQueue({ reconcile, onError, concurrency: 32, clock: systemClock });
  sandboxes.subscribe((key) => queue.add(key));
  return {
    async stop() {
      watching.abort();
      await queue.stop();
    },
  };
}
