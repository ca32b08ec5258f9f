import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { Clock } from "../../resources/clock.ts";
import { hasCode } from "../../resources/errors.ts";
import { nodeKind, type NodeStatus } from "../../resources/node.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import { WorkQueue } from "../../storage/store/work-queue.ts";

export interface PublisherOptions {
  nodeName: string;
  /** The fields that the agent writes. The rest are the controller's. */
  describe(): Promise<Partial<NodeStatus>>;
  store: ResourceStore;
  logger: Logger;
  clock: Clock;
}

const checkIntervalMs = 30_000;

/** Keeps the node's SandboxNode true. It writes only when something has changed. */
export async function publishNode(options: PublisherOptions) {
  const { nodeName: name, store, logger, clock } = options;

  let isDue = true;

  async function write(): Promise<void> {
    const node =
      (await store.get(nodeKind, { name })) ??
      (isDue ? await store.create(nodeKind, { metadata: { name }, spec: {} }) : undefined);
    // An uninstall deletes the object just before it stops this agent, so one that is missing comes back only later.
    isDue = !node;
    const status = node && { ...node.status, ...(await options.describe()) };
    if (status && !isDeepStrictEqual(status, node.status)) await store.updateStatus(nodeKind, { ...node, status });
    queue.addAfter({ name }, checkIntervalMs);
  }

  const queue: WorkQueue = new WorkQueue({
    reconcile: write,
    onError: (err) => logger[hasCode(err, "conflict") ? "debug" : "error"]({ err }, "could not publish the node"),
    concurrency: 1,
    clock,
  });
  await write().catch((error: unknown) => {
    if (!hasCode(error, "conflict")) throw error;
    queue.add({ name });
  });
  return { refresh: () => queue.add({ name }), stop: () => queue.stop() };
}
