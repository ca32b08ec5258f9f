import { z } from "zod";
import { SpaceError } from "../../resources/errors.ts";
import type { DataKey } from "./keys.ts";

export const Wrapped = z.object({
  /** Which of the keys behind one `KeyRef` was used. It changes when that key is rotated, and is no secret. */
  keyVersion: z.string(),
  ciphertext: z.string(),
});
export type Wrapped = z.infer<typeof Wrapped>;

/**
 * One key that wraps data keys. Each call asks the key's keeper afresh, and none ever makes the key.
 *
 * `key_revoked` is only for a clear answer that the key is disabled or gone. Any other failure counts as an outage.
 */
export interface KeyProvider {
  /** Uses the newest version. */
  wrap(tenant: string, dataKey: DataKey, signal: AbortSignal): Promise<Wrapped>;
  /** Fails for any tenant but the one that it was wrapped for. */
  unwrap(tenant: string, wrapped: Wrapped, signal: AbortSignal): Promise<DataKey>;
}

export function revoked(message: string, cause?: unknown): SpaceError {
  return new SpaceError("key_revoked", message, { cause });
}

export function unavailable(message: string, cause?: unknown): SpaceError {
  return new SpaceError("key_unavailable", message, { cause });
}
