import { isDeepStrictEqual } from "node:util";
import { withCondition, type Condition } from "../../resources/conditions.ts";
import { toError } from "../../resources/errors.ts";
import { isReady, keyHistory, tenantKind, type Tenant, type TenantStatus, type Usage } from "../../resources/tenant.ts";
import type { KeyState } from "../../storage/keys/keys.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import { keyReasons } from "./keys/key-watch.ts";
import { templatesIn } from "./templates.ts";
import type { Reconciler, World } from "./world.ts";

/** Usage is sampled, so that a sandbox costs no write of its tenant. Admission reads the ledger, never this. */
const usageEveryMs = 10_000;

export function tenantReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, tenants, keys, holdings } = world;

  // The echo of a status write must queue nothing, or a busy tenant would be written without pause.
  tenants.subscribe((key, current, previous) => {
    if (!current || !isReady(current) || current.metadata.generation !== previous?.metadata.generation) queue.add(key);
  });

  keys.subscribe((name) => queue.add({ name }));
  holdings.subscribe((name) => queue.add({ name }));

  return async (key) => {
    const tenant = tenants.get(key);
    if (!tenant) return;
    queue.addAfter(key, usageEveryMs);

    // Only until it has worked once: a namespace that someone deletes later must stay deleted.
    const failure = isReady(tenant) ? undefined : await store.ensureNamespace(key.name).then(() => undefined, toError);
    const keyState = keys.hasChecked(key.name, tenant) ? keys.stateOf(key.name) : undefined;
    const observed = statusOf(tenant, { usage: usageOf(world, tenant), keyState, failure }, clock.now());
    const status = { ...observed, ...keyHistory(tenant) };
    if (!isDeepStrictEqual(status, tenant.status)) await store.updateStatus(tenantKind, { ...tenant, status });
    if (failure) throw failure;
  };
}

function usageOf(world: World, { metadata: { name: namespace }, status }: Tenant): Usage {
  const { sandboxes, cpu, memoryMiB } = world.ledger.ofTenant(namespace);
  const warmVms = templatesIn(world, namespace).reduce((sum, { status }) => sum + (status.warmPool ?? 0), 0);
  const sessions = world.admissions.heldBy(namespace);
  const storedBytes = world.holdings.of(namespace)?.storedBytes ?? status.usage?.storedBytes ?? 0;
  return { sandboxes, warmVms, cpu, memoryMiB, sessions, storedBytes };
}

function statusOf(
  { metadata, status }: Tenant,
  { usage, keyState, failure }: { usage: Usage; keyState: KeyState | undefined; failure: Error | undefined },
  nowMs: number,
): TenantStatus {
  const observedGeneration = metadata.generation;
  const ready = failure
    ? ({ status: "False", reason: "NoNamespace", message: failure.message } as const)
    : ({ status: "True", reason: "Available", message: "Its namespace was made, or was there." } as const);
  const withReady = withCondition(status.conditions, { type: "Ready", ...ready, observedGeneration }, nowMs);
  const conditions = keyState
    ? withCondition(withReady, { ...keyCondition(keyState), observedGeneration }, nowMs)
    : withReady;
  return { conditions, observedGeneration, usage };
}

function keyCondition(key: KeyState): Omit<Condition, "lastTransitionTime"> {
  const type = "KeyAvailable";
  if (key.state === "available") return { type, status: "True", reason: "Available", message: "Its key works." };
  return { type, status: "False", reason: keyReasons[key.state], message: key.message };
}
