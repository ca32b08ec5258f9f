import type { Logger } from "pino";
import type { Clock } from "../resources/clock.ts";
import type { BlobStore } from "../storage/blobs/blobs.ts";
import { openDirectoryBlobs } from "../storage/blobs/directory.ts";
import { generateHomeKey } from "../storage/keys/home-key.ts";
import type { TenantKeys } from "../storage/keys/keys.ts";
import { openProviders } from "../storage/keys/providers/open.ts";
import type { Secrets } from "../storage/keys/providers/sources.ts";
import { openTenantKeys } from "../storage/keys/tenant-keys.ts";
import { holdsData } from "../storage/snapshots/holds-data.ts";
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
  secrets?: Secrets | undefined;
}

export async function openKeys(settings: Settings, { secrets, ...wiring }: KeysWiring): Promise<TenantKeys> {
  const path = homeFiles(settings.home).encryptionKey;
  if (!settings.defaultKey) await generateHomeKey(path, wiring);
  return openTenantKeys({
    ...wiring,
    providers: openProviders({ secrets, kmsEndpoint: settings.kmsEndpoint }),
    defaultKey: settings.defaultKey ?? { file: { path } },
    holdsData: (tenant) => holdsData(wiring.blobs, tenant),
  });
}
