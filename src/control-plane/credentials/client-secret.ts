import type { Credential } from "../../resources/credential.ts";
import { SpaceError } from "../../resources/errors.ts";
import { contextOf, type Sealer } from "./sealer.ts";

/** Of `status.sealedSecret`. It does not open as `spec.sealed`, where it would outlive its Secret. */
export function copyContextOf(credential: Credential): string {
  return `copy of ${contextOf(credential)}`;
}

/** An OAuth client's secret, for the API, which reads no Secrets. Undefined for a client that has none. */
export async function openClientSecret(sealer: Sealer, credential: Credential): Promise<string | undefined> {
  const { metadata, spec, status } = credential;
  const { namespace = "", name } = metadata;
  if (spec.disabled) throw new SpaceError("unavailable", `The credential ${name} is disabled.`);
  if (spec.sealed !== undefined) return sealer.open(namespace, contextOf(credential), spec.sealed);
  if (!spec.secretRef) return undefined;
  if (status.sealedSecret !== undefined) return sealer.open(namespace, copyContextOf(credential), status.sealedSecret);
  throw new SpaceError("unavailable", `The credential ${name} is not ready. Its status says why.`);
}
