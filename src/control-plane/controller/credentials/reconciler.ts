import { credentialKind, type Credential } from "../../../resources/credential.ts";
import { hasCode } from "../../../resources/errors.ts";
import { keyOf, type ObjectKey } from "../../../resources/kind.ts";
import type { WorkQueue } from "../../../storage/store/work-queue.ts";
import { Groups } from "../groups.ts";
import { storesAlike } from "../sessions/binding.ts";
import type { Reconciler, World } from "../world.ts";
import { statusOf } from "./status.ts";
import type { Verdict } from "./verdict.ts";

/** Secrets are polled, since a watch needs the right to list them. `perCredentialMs` bounds one tenant's reads. */
const polls = {
  inUse: { leastMs: 3000, perCredentialMs: 100 },
  unused: { leastMs: 15_000, perCredentialMs: 1000 },
};

/** Keeps each credential's value loaded, and says in its status whether it works and whether the nodes have it. */
export function credentialReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, credentials, keys, values, grants, deliveries } = world;
  const ofTenant = new Groups(credentials, ({ metadata }) => metadata.namespace);
  const undelivered = new Map<string, ObjectKey>();

  credentials.subscribe((key) => queue.add(key));
  keys.subscribe((tenant) => ofTenant.of(tenant).forEach(({ metadata }) => queue.add(metadata)));
  deliveries.subscribe((id) => {
    const key = undelivered.get(id);
    if (key) queue.add(key);
  });
  grants.onFirstUse((key) => {
    // It has been polled slowly, and a Secret that was withdrawn meanwhile must not reach a new sandbox.
    if (credentials.get(key)?.spec.secretRef) values.doubt(key);
    queue.add(key);
  });

  function pollMs({ metadata, spec }: Credential, { reason }: Verdict): number {
    if (!spec.secretRef && reason !== "KeyUnavailable") return Infinity;
    const tenant = metadata.namespace ?? "";
    const [{ leastMs, perCredentialMs }, count] = grants.has(metadata)
      ? [polls.inUse, grants.countOf(tenant)]
      : [polls.unused, ofTenant.sizeOf(tenant)];
    return Math.max(leastMs, count * perCredentialMs);
  }

  return async (key) => {
    const credential = credentials.get(key);
    undelivered.delete(keyOf(key));
    if (!credential) {
      values.forget(key);
      return;
    }
    // The end of the key's first check has it tried again.
    if (!keys.stateOf(key.namespace ?? "")) return;

    const verdict = await values.load(credential);
    if (world.signal.aborted) return;
    const isObserved = credential.status.observedGeneration === credential.metadata.generation;
    const leftMs = isObserved ? 0 : deliveries.leftMs(credential);
    const waitMs = Math.min(pollMs(credential, verdict), leftMs || Infinity);
    if (waitMs < Infinity) queue.addAfter(key, waitMs);
    if (leftMs > 0) {
      undelivered.set(keyOf(key), key);
      return;
    }

    const status = await statusOf(world, credential, verdict);
    if (storesAlike(status, credential.status)) return;
    await store.updateStatus(credentialKind, { ...credential, status }).catch((error: unknown) => {
      // The queue's backoff would take the place of the next poll.
      if (waitMs === Infinity || hasCode(error, "conflict", "not_found")) throw error;
      world.logger.warn({ err: error, key: keyOf(key) }, "could not write a credential's status");
    });
  };
}
