import { sleep } from "../../resources/clock.ts";
import { hasCode } from "../../resources/errors.ts";
import type { BlobStore } from "../../storage/blobs/blobs.ts";
import { KeyRecords } from "../../storage/keys/records.ts";
import { ensureSecrets, readSecret, type SecretsOptions } from "./secrets.ts";

export interface DefaultKeyOptions extends Omit<SecretsOptions, "wanted"> {
  blobs: BlobStore;
  signal: AbortSignal;
}

const retryMs = 1000;

/**
 * Makes the Secret of the default key, unless it is there or was taken away from data keys that need it. Only the blob
 * store can tell a first start from a revocation, so while the Secret is missing this waits for the store to answer.
 */
export async function ensureDefaultKey(options: DefaultKeyOptions): Promise<void> {
  const { prefix, blobs, clock, logger, signal } = options;
  const secret = `${prefix}-default-key`;
  while (!(await readSecret(secret, options))) {
    signal.throwIfAborted();
    const isNeeded = await wrapsAny(secret, blobs).catch((err: unknown) => {
      // A record that cannot be read may be under this key too.
      if (hasCode(err, "key_unavailable")) return true;
      logger.warn({ err, secret }, "waiting for the blob store, to see whether a new default key may be made");
      return undefined;
    });
    if (isNeeded) {
      logger.warn({ secret }, "the default key is gone, and stays revoked until it is put back");
      return;
    }
    if (isNeeded === undefined) await sleep(clock, retryMs, signal);
    else await ensureSecrets({ ...options, wanted: ["default-key"] });
  }
}

async function wrapsAny(secret: string, blobs: BlobStore): Promise<boolean> {
  const records = new KeyRecords(blobs);
  for (const tenant of await records.tenants()) {
    if ((await records.newest(tenant))?.key.secret?.name === secret) return true;
  }
  return false;
}
