import { z } from "zod";
import { hostsAnnotation } from "../../resources/credential.ts";
import { hasCode } from "../../resources/errors.ts";
import type { Kubernetes } from "../../storage/kubernetes/client.ts";

export type SecretEntry =
  /** `hosts` is its annotation. `value` is undefined if it lacks the key, or has no annotation. */
  { state: "found"; hosts: string | undefined; value: string | undefined } | { state: "missing" | "forbidden" };

export interface SecretReader {
  /** Settles only with a clear answer. A rejection says nothing about the Secret. */
  read(namespace: string, ref: { name: string; key: string }, signal: AbortSignal): Promise<SecretEntry>;
}

const Texts = z.record(z.string(), z.string()).default({});
const Secret = z.object({ kind: z.literal("Secret"), metadata: z.object({ annotations: Texts }), data: Texts });

/** It needs `get` alone, since `list` or `watch` would show it every Secret that there is. */
export function openSecretReader(kube: Pick<Kubernetes, "call">): SecretReader {
  return {
    async read(namespace, { name, key }, signal) {
      const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/secrets/${encodeURIComponent(name)}`;
      try {
        const { metadata, data } = Secret.parse(await kube.call({ method: "GET", path, signal }));
        const hosts = metadata.annotations[hostsAnnotation];
        const isWanted = hosts !== undefined && Object.hasOwn(data, key);
        return {
          state: "found",
          hosts,
          value: isWanted ? Buffer.from(data[key] ?? "", "base64").toString() : undefined,
        };
      } catch (error) {
        // A proxy's 404 or 403 does not name the Secret.
        if (hasCode(error, "not_found") && error.message.includes(`"${name}"`)) return { state: "missing" };
        if (hasCode(error, "unavailable") && error.message.includes(`"${name}" is forbidden`)) {
          return { state: "forbidden" };
        }
        throw error;
      }
    },
  };
}
