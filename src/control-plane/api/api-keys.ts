import { createHash, randomBytes } from "node:crypto";
import { apiKeyKind, KeyName, type ApiKeySpec } from "../../resources/api-key.ts";
import { hasCode } from "../../resources/errors.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

/** A secret that holds its key's `name` can be looked up by a replica that has not mirrored that key yet. */
export function generateApiKey(name?: string): string {
  return `space_${name === undefined ? "" : `${name}_`}${randomBytes(32).toString("base64url")}`;
}

export function nameInApiKey(key: string): string | undefined {
  return KeyName.safeParse(/^space_([^_]+)_[\w-]{43}$/.exec(key)?.[1]).data;
}

export function hashApiKey(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

export const firstOperator = "first-operator";

/** Makes `key` the installation's first operator key, in place of any earlier one. */
export async function installOperatorKey(store: ResourceStore, key: string): Promise<void> {
  const metadata = { name: firstOperator };
  const spec: ApiKeySpec = { tenant: "default", scope: "operator", sha256: hashApiKey(key) };
  for (let attempt = 1; ; attempt++) {
    const earlier = await store.get(apiKeyKind, metadata);
    if (earlier?.spec.sha256 === spec.sha256) return;
    try {
      if (earlier) await store.delete(apiKeyKind, metadata, { uid: earlier.metadata.uid });
      await store.create(apiKeyKind, { metadata, spec });
      return;
    } catch (error) {
      // Replicas that start together all install the key.
      if (attempt === 3 || !hasCode(error, "already_exists", "conflict", "not_found")) throw error;
    }
  }
}
