import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Clock } from "../../resources/clock.ts";
import { hasCode } from "../../resources/errors.ts";
import type { Isolation } from "../../resources/isolation.ts";
import { keyOf } from "../../resources/kind.ts";
import { nodeKind } from "../../resources/node.ts";
import { sandboxKind } from "../../resources/sandbox.ts";
import { templateKind } from "../../resources/template.ts";
import { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import { WorkQueue } from "../../storage/store/work-queue.ts";
import { defaultOvercommit, type Overcommit } from "../placement.ts";
import { registerMetrics, type ControllerMetrics } from "./metrics.ts";
import { sandboxReconciler } from "./sandboxes.ts";
import { templateReconciler } from "./templates.ts";
import type { Reconciler, World } from "./world.ts";

export interface ControllerOptions {
  store: ResourceStore;
  logger: Logger;
  metrics: Registry;
  clock: Clock;
  /** For sandboxes that name none. */
  defaultIsolation: Isolation;
  overcommit?: Overcommit;
}

export interface Controller {
  /** Settles once no write of the controller's is in flight. */
  stop(): Promise<void>;
}

const reconcilers = [
  { kind: sandboxKind.kind, concurrency: 16, create: sandboxReconciler },
  { kind: templateKind.kind, concurrency: 2, create: templateReconciler },
];

/** Settles once the controller has read the whole store. Only one may run against a store at a time. */
export async function startController(options: ControllerOptions): Promise<Controller> {
  const { logger, clock } = options;
  const watching = new AbortController();
  const world = await openWorld(options, watching.signal).catch((error: unknown) => {
    watching.abort();
    throw error;
  });

  const queues = new Map<string, WorkQueue>();
  const metrics = registerMetrics(options.metrics, world.sandboxes, queues);
  for (const { kind, concurrency, create } of reconcilers) {
    const queue = new WorkQueue({
      reconcile: (key) => reconcile(key),
      onError: (err, key, failures) => logger.warn({ err, kind, key: keyOf(key), failures }, "reconcile failed"),
      concurrency,
      clock,
    });
    const reconcile: Reconciler = measured(kind, create(world, queue), metrics);
    queues.set(kind, queue);
  }

  return {
    async stop() {
      watching.abort();
      await Promise.all([...queues.values()].map((queue) => queue.stop()));
    },
  };
}

async function openWorld(options: ControllerOptions, signal: AbortSignal): Promise<World> {
  const { store, clock, defaultIsolation, overcommit = defaultOvercommit } = options;
  const [sandboxes, templates, nodes] = await Promise.all([
    Mirror.open(store, sandboxKind, signal),
    Mirror.open(store, templateKind, signal),
    Mirror.open(store, nodeKind, signal),
  ]);
  return { store, clock, sandboxes, templates, nodes, defaultIsolation, overcommit };
}

function measured(kind: string, reconcile: Reconciler, { reconciles, seconds }: ControllerMetrics): Reconciler {
  return async (key) => {
    const stopTimer = seconds.startTimer({ kind });
    try {
      await reconcile(key);
      reconciles.inc({ kind, result: "done" });
    } catch (error) {
      // A stale write needs no retry: the change that beat it is on its way to the mirror, which queues the key.
      const stale = hasCode(error, "conflict", "not_found");
      reconciles.inc({ kind, result: stale ? "stale" : "failed" });
      if (!stale) throw error;
    } finally {
      stopTimer();
    }
  };
}
