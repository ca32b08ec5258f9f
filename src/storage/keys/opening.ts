import { isDeepStrictEqual } from "node:util";
import { toError } from "../../resources/errors.ts";
import { placesIn, type KeyPlace, type KeyRef } from "../../resources/key-ref.ts";
import type { DataKey } from "./keys.ts";
import { unavailable } from "./provider.ts";
import type { KeyRecord } from "./records.ts";
import { targetOf, type Target, type Wrapper } from "./wrapper.ts";

/** What the operator has said, in places that the blob store's writers cannot reach. */
export interface Naming {
  /** The installation's key. */
  defaultKey: KeyRef;
  /** The other keys that a tenant's data key may rightly lie under. */
  namedKeys: (tenant: string) => Promise<KeyPlace[]>;
}

export interface Opening {
  /** Whether the operator has named the record's key. If not, it may be a forger's, and is never called. */
  isNamed: boolean;
  target: Target;
  /** Tried after the record's key, as one may be the same key at a new address, or with a new token. */
  fallbacks: KeyPlace[];
}

export async function planOpening(
  { defaultKey, namedKeys }: Naming,
  tenant: string,
  wanted: KeyRef | undefined,
  record: KeyRecord,
): Promise<Opening> {
  const isRecorded = (key: KeyPlace) => isDeepStrictEqual(key, record.key);
  const isNamed = [wanted, defaultKey].flatMap(placesIn).some(isRecorded) || (await namedKeys(tenant)).some(isRecorded);
  const target = targetOf(wanted, isNamed ? record : undefined, defaultKey);
  const fallbacks = placesIn(target.isDefault ? defaultKey : wanted).filter((key) => !isRecorded(key));
  return { isNamed, target, fallbacks };
}

/** Only the record's own key can say that it is revoked, so the failures of the others do not count. */
export async function openRecord(
  wrapper: Wrapper,
  tenant: string,
  { key, wrapped }: KeyRecord,
  { isNamed, fallbacks }: Opening,
): Promise<DataKey> {
  const outcome = isNamed ? await wrapper.unwrap(tenant, wrapped, key).catch(toError) : notNamed(tenant);
  if (!(outcome instanceof Error)) return outcome;
  for (const fallback of fallbacks) {
    const dataKey = await wrapper.unwrap(tenant, wrapped, fallback).catch(() => undefined);
    if (dataKey) return dataKey;
  }
  throw outcome;
}

/** It does not quote the record, which would invite the operator to name a forger's key. */
function notNamed(tenant: string): Error {
  return unavailable(
    `The data key of ${tenant} lies under a key that neither its Tenant nor the installation names. ` +
      "If you changed or removed its key, give the old one as `previous`. If not, restore keys/ from a backup.",
  );
}
