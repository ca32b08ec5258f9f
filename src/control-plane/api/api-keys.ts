import { createHash, randomBytes } from "node:crypto";
import { apiKeyKind, type ApiKey, type ApiKeySpec, type Scope } from "../../resources/api-key.ts";
import { hasCode } from "../../resources/errors.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

export function generateApiKey(): string {
  return `space_${randomBytes(32).toString("base64url")}`;
}

export function hashApiKey(key: string): string {
  return createHash("sha256").update(key).digest("hex");
}

/** Makes `key` the installation's first operator key, in place of any earlier one. */
export async function installOperatorKey(store: ResourceStore, key: string): Promise<void> {
  const metadata = { name: "first-operator" };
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

export interface Grant {
  tenant: string;
  scope: Scope;
}

/** Finds what a key may do without asking the store, so a flood of wrong keys costs it nothing. */
export class Keyring {
  private byHash: Map<string, Grant> | undefined;

  constructor(private readonly keys: Mirror<ApiKey>) {
    keys.subscribe(() => (this.byHash = undefined));
  }

  grantOf(key: string): Grant | undefined {
    this.byHash ??= new Map(
      [...this.keys.values()]
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(({ spec }) => [spec.sha256, spec]),
    );
    return this.byHash.get(hashApiKey(key));
  }
}
