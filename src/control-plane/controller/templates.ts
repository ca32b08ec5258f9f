import { isDeepStrictEqual } from "node:util";
import { withCondition } from "../../resources/conditions.ts";
import type { FieldError } from "../../resources/errors.ts";
import { sizeFor } from "../../resources/size.ts";
import { templateKind, type Template, type TemplateStatus } from "../../resources/template.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import { whyUnschedulable } from "../placement.ts";
import type { Reconciler, World } from "./world.ts";

/** A template is Ready when some node could run a sandbox that sets nothing but its name. */
export function templateReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, templates, nodes, defaultIsolation } = world;

  templates.subscribe((key) => queue.add(key));
  nodes.subscribe(() => {
    for (const { metadata } of templates.values()) queue.add(metadata);
  });

  return async (key) => {
    const template = templates.get(key);
    if (!template) return;
    const need = { size: sizeFor(template.spec.resources), isolation: defaultIsolation };
    const status = statusOf(template, whyUnschedulable(need, nodes.values()), clock.now());
    if (!isDeepStrictEqual(status, template.status)) await store.updateStatus(templateKind, { ...template, status });
  };
}

function statusOf({ metadata, status }: Template, obstacle: FieldError | undefined, nowMs: number): TemplateStatus {
  const observedGeneration = metadata.generation;
  const ready = obstacle
    ? ({ status: "False", reason: "Unschedulable", message: obstacle.message } as const)
    : ({ status: "True", reason: "Available", message: "A node can run its sandboxes." } as const);
  const conditions = withCondition(status.conditions, { type: "Ready", ...ready, observedGeneration }, nowMs);
  return { ...status, conditions, observedGeneration };
}
