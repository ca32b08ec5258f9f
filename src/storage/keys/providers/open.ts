import type { AwsKmsRef, KeyPlace } from "../../../resources/key-ref.ts";
import { unavailable, type KeyProvider } from "../provider.ts";
import { keyListProvider } from "./key-list.ts";
import { fileSource, secretSource, type Secrets } from "./sources.ts";

export type KeyProviders = (place: KeyPlace) => Promise<KeyProvider>;

export interface ProviderOptions {
  /** Absent outside a cluster. */
  secrets?: Secrets | undefined;
  kmsEndpoint?: string | undefined;
}

/** The client of a key service is slow to load, so that waits until a key names it. */
export function openProviders({ secrets, kmsEndpoint }: ProviderOptions): KeyProviders {
  let kms: Promise<(ref: AwsKmsRef) => KeyProvider> | undefined;

  return async ({ file, secret, awsKms, vault }) => {
    if (file) return keyListProvider(fileSource(file.path));
    if (secret) return keyListProvider(secretSource(secret, secrets));
    if (awsKms) {
      kms ??= import("./aws-kms.ts").then(({ awsKmsProviders }) => awsKmsProviders(kmsEndpoint));
      return (await kms)(awsKms);
    }
    const token = vault?.tokenSecret
      ? secretSource(vault.tokenSecret, secrets)
      : vault?.tokenFile && fileSource(vault.tokenFile);
    if (vault && token) return (await import("./vault.ts")).vaultProvider(vault, token);
    throw unavailable("No key is named. Set one of file, secret, awsKms and vault.");
  };
}
