import { withCondition } from "../../../resources/conditions.ts";
import type { Credential, CredentialStatus } from "../../../resources/credential.ts";
import { copyContextOf } from "../../credentials/client-secret.ts";
import { SealBroken, type Sealer } from "../../credentials/sealer.ts";
import type { World } from "../world.ts";
import { verdictOnFailure, type Verdict } from "./verdict.ts";

export async function statusOf({ sealer, clock }: World, credential: Credential, verdict: Verdict) {
  try {
    return report(credential, verdict, await sealedCopy(sealer, credential, verdict), clock.now());
  } catch (error) {
    return report(credential, verdictOnFailure(error), undefined, clock.now());
  }
}

/** Sealed anew only when the secret has changed, since each sealing gives other bytes. */
async function sealedCopy(sealer: Sealer, credential: Credential, verdict: Verdict): Promise<string | undefined> {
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

function report(
  { metadata, status }: Credential,
  verdict: Verdict,
  sealedSecret: string | undefined,
  nowMs: number,
): CredentialStatus {
  const { reason } = verdict;
  const observedGeneration = metadata.generation;
  const isReady = verdict.reason === "Available";
  const found = isReady ? "Sandboxes that name it can use it." : verdict.message;
  // A key service's message may differ at each try, and the echo of each write would bring the next try at once.
  const message = reason === "KeyUnavailable" && status.reason === reason ? (status.message ?? found) : found;
  const ready = { type: "Ready", status: isReady ? "True" : "False", reason, message, observedGeneration } as const;
  const conditions = withCondition(status.conditions, ready, nowMs);
  return { reason, message, conditions, observedGeneration, sealedSecret };
}
