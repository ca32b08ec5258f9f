import { withCondition } from "../../../resources/conditions.ts";
import { credentialKind, type Credential, type CredentialStatus } from "../../../resources/credential.ts";
import { hasCode } from "../../../resources/errors.ts";
import { keyOf, type ObjectKey } from "../../../resources/kind.ts";
import type { WorkQueue } from "../../../storage/store/work-queue.ts";
import { copyContextOf } from "../../credentials/client-secret.ts";
import { SealBroken } from "../../credentials/sealer.ts";
import { Groups } from "../groups.ts";
import { storesAlike } from "../sessions/binding.ts";
import type { Reconciler, World } from "../world.ts";
import type { Verdict } from "./verdict.ts";

/** Secrets are polled, since a watch needs the right to list them. `perCredentialMs` bounds one tenant's reads. */
const polls = {
  inUse: { leastMs: 3000, perCredentialMs: 100 },
  unused: { leastMs: 15_000, perCredentialMs: 1000 },
};

/** Keeps each credential's value loaded, and says in its status whether it works and whether the nodes have it. */
export function credentialReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, credentials, keys, values, grants, deliveries } = world;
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
    if (!credential) return values.forget(key);
    // The end of the key's first check has it tried again.
    if (!keys.stateOf(key.namespace ?? "")) return;

    const verdict = await values.load(credential);
    const isObserved = credential.status.observedGeneration === credential.metadata.generation;
    const leftMs = isObserved ? 0 : deliveries.leftMs(credential);
    const waitMs = Math.min(pollMs(credential, verdict), leftMs || Infinity);
    if (waitMs < Infinity) queue.addAfter(key, waitMs);
    if (leftMs > 0) return void undelivered.set(keyOf(key), key);

    const status = statusOf(credential, verdict, await sealedCopy(world, credential, verdict), clock.now());
    if (storesAlike(status, credential.status)) return;
    await store.updateStatus(credentialKind, { ...credential, status }).catch((error: unknown) => {
      // The queue's backoff would take the place of the next poll.
      if (waitMs === Infinity || hasCode(error, "conflict", "not_found")) throw error;
      world.logger.warn({ err: error, key: keyOf(key) }, "could not write a credential's status");
    });
  };
}

/** Sealed anew only when the secret has changed, since each sealing gives other bytes. */
async function sealedCopy({ sealer }: World, credential: Credential, verdict: Verdict): Promise<string | undefined> {
  const { metadata, spec, status } = credential;
  if (!spec.oauth || !spec.secretRef || verdict.reason !== "Available" || verdict.value === undefined) return undefined;
  const [tenant, context] = [metadata.namespace ?? "", copyContextOf(credential)];
  const copied = status.sealedSecret && (await sealer.open(tenant, context, status.sealedSecret).catch(ifBroken));
  return copied === verdict.value ? status.sealedSecret : sealer.seal(tenant, context, verdict.value);
}

function ifBroken(error: unknown): undefined {
  if (error instanceof SealBroken) return undefined;
  throw error;
}

function statusOf(
  { metadata, status }: Credential,
  verdict: Verdict,
  sealedSecret: string | undefined,
  nowMs: number,
): CredentialStatus {
  const { reason } = verdict;
  const observedGeneration = metadata.generation;
  const isReady = verdict.reason === "Available";
  const message = isReady ? "Sandboxes that name it can use it." : verdict.message;
  const ready = { type: "Ready", status: isReady ? "True" : "False", reason, message, observedGeneration } as const;
  const conditions = withCondition(status.conditions, ready, nowMs);
  return { reason, message, conditions, observedGeneration, sealedSecret };
}
