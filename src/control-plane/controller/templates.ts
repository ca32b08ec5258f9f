import { isDeepStrictEqual } from "node:util";
import { withCondition } from "../../resources/conditions.ts";
import type { FieldError } from "../../resources/errors.ts";
import { sizeFor } from "../../resources/size.ts";
import { templateKind, type Template, type TemplateStatus } from "../../resources/template.ts";
import { quotasOf } from "../../resources/tenant.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import { whyUnschedulable } from "../placement.ts";
import { warmGrant } from "./quotas.ts";
import type { Reconciler, World } from "./world.ts";

/** Grants templates their warm VMs. One is Ready when some node could run a sandbox that sets nothing but its name. */
export function templateReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, templates, tenants, nodes, defaultIsolation, defaultQuotas } = world;
  const queueAll = (all: Iterable<Template>) => {
    for (const { metadata } of all) queue.add(metadata);
  };

  templates.subscribe((key, current, previous) => {
    queue.add(key);
    const movesShares = !isDeepStrictEqual(current?.spec, previous?.spec);
    if (movesShares) queueAll(templatesIn(world, key.namespace));
  });
  tenants.subscribe(({ name }, current, previous) => {
    if (!isDeepStrictEqual(current?.spec.quotas, previous?.spec.quotas)) queueAll(templatesIn(world, name));
  });
  nodes.subscribe(() => queueAll(templates.values()));

  return async (key) => {
    const template = templates.get(key);
    if (!template) return;
    const need = { size: sizeFor(template.spec.resources), isolation: defaultIsolation };
    const quotas = quotasOf(tenants.get({ name: key.namespace ?? "" }), defaultQuotas);
    const warmPool = warmGrant(template, templatesIn(world, key.namespace), quotas);
    const status = statusOf(template, { obstacle: whyUnschedulable(need, nodes.values()), warmPool }, clock.now());
    if (!isDeepStrictEqual(status, template.status)) await store.updateStatus(templateKind, { ...template, status });
  };
}

export function templatesIn({ templates }: World, namespace: string | undefined): Template[] {
  return [...templates.values()].filter(({ metadata }) => metadata.namespace === namespace);
}

function statusOf(
  { metadata, spec, status }: Template,
  { obstacle, warmPool }: { obstacle: FieldError | undefined; warmPool: number },
  nowMs: number,
): TemplateStatus {
  const observedGeneration = metadata.generation;
  const ready = obstacle
    ? ({ status: "False", reason: "Unschedulable", message: obstacle.message } as const)
    : ({ status: "True", reason: "Available", message: "A node can run its sandboxes." } as const);
  const shortfall = `The tenant's quotas on warmVms, cpu and memory leave it ${warmPool} of ${spec.warmPool}. Lower a warmPool, or have a quota raised.`;
  const granted =
    warmPool < spec.warmPool
      ? ({ status: "False", reason: "QuotaExceeded", message: shortfall } as const)
      : ({ status: "True", reason: "Granted", message: "It has all the warm VMs that it asks for." } as const);

  const withReady = withCondition(status.conditions, { type: "Ready", ...ready, observedGeneration }, nowMs);
  const conditions = withCondition(withReady, { type: "WarmPoolGranted", ...granted, observedGeneration }, nowMs);
  return { conditions, observedGeneration, warmPool };
}
