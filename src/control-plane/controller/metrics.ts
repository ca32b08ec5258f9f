import { Counter, Gauge, Histogram, type Registry } from "prom-client";
import { isLost, isSchedulable } from "../../resources/node.ts";
import { SandboxPhase } from "../../resources/sandbox.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import type { World } from "./world.ts";

export type ControllerMetrics = ReturnType<typeof registerMetrics>;

/** `queues` is keyed by kind, and is read at each scrape. */
export function registerMetrics(registry: Registry, { sandboxes, nodes }: World, queues: Map<string, WorkQueue>) {
  const reconciles = new Counter({
    name: "space_controller_reconciles_total",
    help: "Reconciles by result: done, stale (the object had changed meanwhile) or failed.",
    labelNames: ["kind", "result"],
    registers: [registry],
  });
  const seconds = new Histogram({
    name: "space_controller_reconcile_seconds",
    help: "How long reconciles take.",
    labelNames: ["kind"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [registry],
  });
  const depths = new Gauge({
    name: "space_controller_queue_depth",
    help: "Objects that wait to be reconciled.",
    labelNames: ["kind"],
    registers: [registry],
    collect() {
      for (const [kind, { depth }] of queues) this.set({ kind }, depth);
    },
  });
  const states = new Gauge({
    name: "space_nodes",
    help: "Nodes by state: available, closed (it takes no new sandboxes) or lost.",
    labelNames: ["state"],
    registers: [registry],
    collect() {
      const all = [...nodes.values()];
      const [available, lost] = [all.filter(isSchedulable).length, all.filter(isLost).length];
      this.set({ state: "available" }, available);
      this.set({ state: "closed" }, all.length - available - lost);
      this.set({ state: "lost" }, lost);
    },
  });
  const phases = new Gauge({
    name: "space_sandboxes",
    help: "Sandboxes by phase.",
    labelNames: ["phase"],
    registers: [registry],
  });
  for (const phase of SandboxPhase.options) phases.set({ phase }, 0);
  sandboxes.subscribe((_key, current, previous) => {
    if (previous) phases.dec({ phase: previous.status.phase });
    if (current) phases.inc({ phase: current.status.phase });
  });

  /** A replica that no longer leads must not go on showing what it knew. */
  function unregister(): void {
    const own = new Set<unknown>([reconciles, seconds, depths, states, phases]);
    for (const metric of registry.getMetricsAsArray()) if (own.has(metric)) registry.removeSingleMetric(metric.name);
  }
  return { reconciles, seconds, unregister };
}
