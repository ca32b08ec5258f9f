import type { Logger } from "pino";
import { holdsSealedValues } from "../control-plane/credentials/holds-sealed.ts";
import type { Clock } from "../resources/clock.ts";
import { placesIn, type KeyPlace } from "../resources/key-ref.ts";
import { tenantKind } from "../resources/tenant.ts";
import type { BlobStore } from "../storage/blobs/blobs.ts";
import { openDirectoryBlobs } from "../storage/blobs/directory.ts";
import { generateHomeKey } from "../storage/keys/home-key.ts";
import type { TenantKeys } from "../storage/keys/keys.ts";
import { openProviders } from "../storage/keys/providers/open.ts";
import type { Secrets } from "../storage/keys/providers/sources.ts";
import { openTenantKeys } from "../storage/keys/tenant-keys.ts";
import { holdsData, holdsSealed } from "../storage/snapshots/holds-data.ts";
import type { ResourceStore } from "../storage/store/store.ts";
import { homeFiles } from "./local/home.ts";
import type { Settings } from "./settings.ts";

export async function openBlobs({ s3, home }: Settings): Promise<BlobStore> {
  if (!s3) return openDirectoryBlobs(homeFiles(home).blobs);
  const { openS3Blobs } = await import("../storage/blobs/s3/s3-blobs.ts");
  return openS3Blobs(s3);
}

export interface KeysWiring {
  blobs: BlobStore;
  clock: Clock;
  logger: Logger;
  /** Without it, only the installation's keys open. */
  store?: Pick<ResourceStore, "get" | "list">;
  /** `prefix` begins the names of the Secrets that the controller generates. */
  secrets?: (Secrets & { prefix?: string }) | undefined;
}

export async function openKeys(settings: Settings, { secrets, store, ...wiring }: KeysWiring): Promise<TenantKeys> {
  const path = homeFiles(settings.home).encryptionKey;
  if (!settings.defaultKey) await generateHomeKey(path, wiring);
  // SPACE made this key itself, so a change of the default key need not name it as `previous`.
  const generated: KeyPlace = secrets?.prefix
    ? { secret: { name: `${secrets.prefix}-default-key`, key: "key" } }
    : { file: { path } };
  return openTenantKeys({
    ...wiring,
    providers: openProviders({ secrets, kmsEndpoint: settings.kmsEndpoint }),
    defaultKey: settings.defaultKey ?? { file: { path } },
    async namedKeys(name) {
      const tenant = await store?.get(tenantKind, { name });
      return [generated, ...placesIn(tenant?.spec.encryption), ...(tenant?.status.namedKeys ?? [])];
    },
    holdsSealed: (tenant) => holdsSealed(wiring.blobs, tenant),
    holdsData: async (tenant) =>
      (await holdsData(wiring.blobs, tenant)) || (store !== undefined && (await holdsSealedValues(store, tenant))),
  });
}
