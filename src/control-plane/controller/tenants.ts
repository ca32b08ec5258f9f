import { isDeepStrictEqual } from "node:util";
import { withCondition } from "../../resources/conditions.ts";
import { toError } from "../../resources/errors.ts";
import { isReady, tenantKind, type Tenant, type TenantStatus, type Usage } from "../../resources/tenant.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import { templatesIn } from "./templates.ts";
import type { Reconciler, World } from "./world.ts";

/** Usage is sampled, so that a sandbox costs no write of its tenant. Admission reads the ledger, never this. */
const usageEveryMs = 10_000;

export function tenantReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, tenants } = world;

  // The echo of a status write must queue nothing, or a busy tenant would be written without pause.
  tenants.subscribe((key, current, previous) => {
    if (!current || !isReady(current) || current.metadata.generation !== previous?.metadata.generation) queue.add(key);
  });

  return async (key) => {
    const tenant = tenants.get(key);
    if (!tenant) return;
    queue.addAfter(key, usageEveryMs);

    // Only until it has worked once: a namespace that someone deletes later must stay deleted.
    const failure = isReady(tenant) ? undefined : await store.ensureNamespace(key.name).then(() => undefined, toError);
    const status = statusOf(tenant, { usage: usageOf(world, key.name), failure }, clock.now());
    if (!isDeepStrictEqual(status, tenant.status)) await store.updateStatus(tenantKind, { ...tenant, status });
    if (failure) throw failure;
  };
}

function usageOf(world: World, namespace: string): Usage {
  const { sandboxes, cpu, memoryMiB } = world.ledger.ofTenant(namespace);
  const warmVms = templatesIn(world, namespace).reduce((sum, { status }) => sum + (status.warmPool ?? 0), 0);
  return { sandboxes, warmVms, cpu, memoryMiB };
}

function statusOf(
  { metadata, status }: Tenant,
  { usage, failure }: { usage: Usage; failure: Error | undefined },
  nowMs: number,
): TenantStatus {
  const observedGeneration = metadata.generation;
  const ready = failure
    ? ({ status: "False", reason: "NoNamespace", message: failure.message } as const)
    : ({ status: "True", reason: "Available", message: "Its namespace was made, or was there." } as const);
  const conditions = withCondition(status.conditions, { type: "Ready", ...ready, observedGeneration }, nowMs);
  return { conditions, observedGeneration, usage };
}
