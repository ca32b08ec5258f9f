import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../resources/clock.ts";
import { placeOf, type KeyPlace, type KeyRef } from "../../resources/key-ref.ts";
import { within } from "./deadline.ts";
import type { DataKey } from "./keys.ts";
import { unavailable, type KeyProvider, type Wrapped } from "./provider.ts";
import type { KeyProviders } from "./providers/open.ts";
import type { KeyRecord } from "./records.ts";

/** The key that a data key should lie under. */
export type Target = Omit<KeyRecord, "wrapped">;

/** A tenant leaves a key of its own only by naming another, so deleting its Tenant cannot weaken it. */
export function targetOf(wanted: KeyRef | undefined, record: KeyRecord | undefined, defaultKey: KeyRef): Target {
  const own = placeOf(wanted ?? (record?.isDefault === false ? record.key : undefined));
  return own ? { key: own, isDefault: false } : { key: placeOf(defaultKey) ?? {}, isDefault: true };
}

export function isUnder(record: KeyRecord, { key, isDefault }: Target): boolean {
  return record.isDefault === isDefault && isDeepStrictEqual(record.key, key);
}

const answerMs = 4000;

/** Moves data keys into and out of records, with a time limit on each call to a key service. */
export class Wrapper {
  constructor(
    private readonly providers: KeyProviders,
    private readonly clock: Clock,
  ) {}

  /** The record of a new data key. */
  async newRecord(tenant: string, target: Target): Promise<KeyRecord> {
    const dataKey = randomBytes(32);
    return this.proven(tenant, dataKey, await this.wrap(tenant, dataKey, target));
  }

  /** Undefined if the record is under the newest version of `target` already. */
  async successorOf(tenant: string, record: KeyRecord, dataKey: DataKey, target: Target) {
    const fresh = await this.wrap(tenant, dataKey, target);
    const isCurrent = isUnder(record, target) && fresh.wrapped.keyVersion === record.wrapped.keyVersion;
    return isCurrent ? undefined : this.proven(tenant, dataKey, fresh);
  }

  unwrap(tenant: string, wrapped: Wrapped, key: KeyPlace): Promise<DataKey> {
    return this.ask(key, (provider, signal) => provider.unwrap(tenant, wrapped, signal));
  }

  private async wrap(tenant: string, dataKey: DataKey, target: Target): Promise<KeyRecord> {
    return { ...target, wrapped: await this.ask(target.key, (key, signal) => key.wrap(tenant, dataKey, signal)) };
  }

  /** Gives the record back once it is known to open: a policy may allow wrapping alone. */
  private async proven(tenant: string, dataKey: DataKey, record: KeyRecord): Promise<KeyRecord> {
    if ((await this.unwrap(tenant, record.wrapped, record.key)).equals(dataKey)) return record;
    throw unavailable("The key service gave back another data key than it was given.");
  }

  private ask<T>(key: KeyPlace, call: (provider: KeyProvider, signal: AbortSignal) => Promise<T>): Promise<T> {
    return within(this.clock, answerMs, "The key service", async (signal) => call(await this.providers(key), signal));
  }
}
