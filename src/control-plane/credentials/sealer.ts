import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import type { CredentialSpec } from "../../resources/credential.ts";
import { SpaceError } from "../../resources/errors.ts";
import { normalisePattern } from "../../resources/host.ts";
import { tenantKind } from "../../resources/tenant.ts";
import type { DataKey, DataKeySource, TenantKeys } from "../../storage/keys/keys.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

/** Seals short texts under a tenant's key. Both calls can fail with `key_revoked` or `key_unavailable`. */
export interface Sealer {
  seal(tenant: string, context: string, text: string): Promise<string>;
  /** Fails with `SealBroken` unless the tenant, its key and the context are those that it was sealed with. */
  open(tenant: string, context: string, sealed: string): Promise<string>;
}

export class SealBroken extends SpaceError {
  constructor(message: string) {
    super("invalid_request", message);
  }
}

const prefix = "v1.";
const saltBytes = 16;
const authTagLength = 16;
/** Each box has a key of its own, so no nonce is ever used twice. */
const iv = Buffer.alloc(12);

/** Unwraps the tenant's key at each call. Sealing makes it first, if the tenant has none. */
export function openSealer(keys: TenantKeys, store: Pick<ResourceStore, "get">): Sealer {
  return sealerUnder(
    async (name) => keys.ensure(name, (await store.get(tenantKind, { name }))?.spec.encryption, "credentials"),
    (name) => keys.open(name, "credentials"),
  );
}

export function sealerUnder(toSeal: DataKeySource, toOpen = toSeal): Sealer {
  return {
    async seal(tenant, context, text) {
      const salt = randomBytes(saltBytes);
      const cipher = createCipheriv("aes-256-gcm", boxKey(await toSeal(tenant), salt, tenant), iv, { authTagLength });
      cipher.setAAD(Buffer.from(context));
      const box = Buffer.concat([salt, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
      return prefix + box.toString("base64url");
    },

    async open(tenant, context, sealed) {
      if (!sealed.startsWith(prefix)) {
        throw new SealBroken("The value was not sealed by this release of SPACE. Upgrade it, or give the value again.");
      }
      const box = Buffer.from(sealed.slice(prefix.length), "base64url");
      const key = boxKey(await toOpen(tenant), box.subarray(0, saltBytes), tenant);
      try {
        const decipher = createDecipheriv("aes-256-gcm", key, iv, { authTagLength });
        decipher.setAAD(Buffer.from(context)).setAuthTag(box.subarray(-authTagLength));
        return Buffer.concat([decipher.update(box.subarray(saltBytes, -authTagLength)), decipher.final()]).toString();
      } catch {
        throw new SealBroken(
          "The value was sealed for another name, other hosts, other OAuth endpoints or another key. " +
            "Undo the change, or give the value again through the REST API.",
        );
      }
    },
  };
}

/** All that decides where a credential's value is sent. The order and the spelling of its hosts do not count. */
export function contextOf(credential: {
  metadata: { name: string };
  spec: Pick<CredentialSpec, "hosts" | "oauth">;
}): string {
  const { hosts, oauth } = credential.spec;
  const patterns = [...new Set(hosts.map((host) => normalisePattern(host) ?? host))].sort();
  const endpoints = oauth && [oauth.provider, oauth.issuer, oauth.authorizationUrl, oauth.tokenUrl];
  return JSON.stringify(["credential", credential.metadata.name, patterns, endpoints]);
}

function boxKey(key: DataKey, salt: Buffer, tenant: string): Buffer {
  return Buffer.from(hkdfSync("sha256", key, salt, `space credentials 1 ${tenant}`, 32));
}
