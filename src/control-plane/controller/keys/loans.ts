import { lendingIntervalMs, type Loans } from "../../../protocol/node-control.ts";
import { hasEnded, type Sandbox } from "../../../resources/sandbox.ts";
import type { WorkQueue } from "../../../storage/store/work-queue.ts";
import { withDeadline } from "../deadline.ts";
import { Groups } from "../groups.ts";
import type { Reconciler, World } from "../world.ts";
import type { KeyWatch } from "./key-watch.ts";

const retryMs = 1000;

/** Tells each node which keys it may use and which are revoked. Calls to one node never overlap, so none overtakes another. */
export function loanReconciler(world: World, queue: WorkQueue): Reconciler {
  const { nodes, keys, control, logger, signal } = world;
  const placed = new Groups(world.sandboxes, (sandbox) =>
    sandbox.spec.session && !hasEnded(sandbox) ? sandbox.status.placement?.node : undefined,
  );
  const unreachable = new Set<string>();

  placed.subscribe((name) => queue.add({ name }));
  nodes.subscribe((key) => queue.add(key));
  keys.subscribe(() => {
    for (const { metadata } of nodes.values()) queue.add(metadata);
  });

  return async ({ name }) => {
    if (!nodes.get({ name })) return void unreachable.delete(name);
    queue.addAfter({ name }, lendingIntervalMs);
    // A new leader's silence about a tenant that it has not checked could pass for the end of a revocation.
    if (placed.of(name).some(({ metadata }) => !keys.stateOf(metadata.namespace ?? ""))) return;
    try {
      await withDeadline(world, lendingIntervalMs, (call) => control(name).lend(loansFor(placed.of(name), keys), call));
      unreachable.delete(name);
    } catch (err) {
      // The queue's own backoff would leave a node that returns uninformed for too long.
      queue.addAfter({ name }, retryMs);
      if (!unreachable.has(name) && !signal.aborted) logger.warn({ err, node: name }, "could not lend keys to a node");
      unreachable.add(name);
    }
  };
}

/** A key that is not held yet is left out, which a node takes as no news. */
function loansFor(sandboxes: Sandbox[], keys: KeyWatch): Loans {
  const tenants = new Set(sandboxes.map(({ metadata }) => metadata.namespace ?? ""));
  const held = [...tenants].flatMap((tenant) => {
    const key = keys.held(tenant);
    return key ? [[tenant, key.toString("base64")] as const] : [];
  });
  return { keys: Object.fromEntries(held), revoked: keys.tenantsWith("revoked") };
}
