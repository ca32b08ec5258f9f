import { hostsAnnotation, type CredentialReason, type CredentialSpec } from "../../../resources/credential.ts";
import { hasCode, toError } from "../../../resources/errors.ts";
import { patternCovers } from "../../../resources/host.ts";
import { clientSecretHostOf } from "../../../resources/oauth.ts";
import { SealBroken } from "../../credentials/sealer.ts";
import type { SecretEntry } from "../../credentials/secret-reader.ts";

/** Whether a credential can be used. No message holds any part of a value. */
export type Verdict =
  /** `value` is undefined for an OAuth client that has no secret. */
  | { reason: "Available"; value: string | undefined }
  | { reason: Exclude<CredentialReason, "Available">; message: string };

const mostValueBytes = 16 * 1024;

export function verdictOnSecret(
  { hosts, oauth }: CredentialSpec,
  { name, key }: { name: string; key: string },
  entry: SecretEntry,
): Verdict {
  if (entry.state !== "found") {
    const forbidden = `The controller may not read the Secret ${name}. Have the operator grant it get on Secrets in this namespace.`;
    return entry.state === "missing"
      ? { reason: "SecretNotFound", message: `There is no Secret ${name} in this namespace. Create it.` }
      : { reason: "SecretForbidden", message: forbidden };
  }

  // A client's secret goes to its provider, and never to the credential's hosts.
  const receivers = oauth ? [clientSecretHostOf(oauth)] : hosts;
  const allowed = entry.hosts?.split(/[\s,]+/) ?? [];
  const uncovered = receivers.filter((host) => !allowed.some((pattern) => patternCovers(pattern, host)));
  if (uncovered.length > 0) {
    const message = `The Secret ${name} may not be sent to ${uncovered.join(", ")}. Add that to its annotation ${hostsAnnotation}.`;
    return { reason: "SecretNotShared", message };
  }
  if (entry.value === undefined) {
    return { reason: "SecretNotFound", message: `The Secret ${name} has no key ${key}. Add it, or name another.` };
  }
  // `echo` and editors end a file with a line break, which is never meant as part of a token.
  return verdictOnValue(withoutFinalBreaks(entry.value));
}

export function verdictOnValue(value: string): Verdict {
  const fault = faultIn(value);
  return fault
    ? { reason: "InvalidValue", message: `Its value ${fault}. Replace it.` }
    : { reason: "Available", value };
}

/** For what a `Sealer` has thrown. */
export function verdictOnFailure(error: unknown): Verdict {
  const { message } = toError(error);
  if (error instanceof SealBroken) return { reason: "SealBroken", message };
  return { reason: hasCode(error, "key_revoked") ? "KeyRevoked" : "KeyUnavailable", message };
}

function faultIn(value: string): string | undefined {
  if (value === "") return "is empty";
  if (Buffer.byteLength(value) > mostValueBytes) return `is over ${mostValueBytes / 1024} KiB`;
  return /[\p{Cc}\uFFFD]/u.test(value) ? "is not one line of text, so no header can carry it" : undefined;
}

function withoutFinalBreaks(text: string): string {
  let end = text.length;
  while (text[end - 1] === "\n" || text[end - 1] === "\r") end--;
  return text.slice(0, end);
}
