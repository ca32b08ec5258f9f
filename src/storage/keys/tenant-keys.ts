import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import type { Clock } from "../../resources/clock.ts";
import { hasCode, toError } from "../../resources/errors.ts";
import type { KeyRef } from "../../resources/key-ref.ts";
import type { BlobStore } from "../blobs/blobs.ts";
import { within } from "./deadline.ts";
import type { DataKey, KeyState, TenantKeys } from "./keys.ts";
import { revoked, unavailable } from "./provider.ts";
import type { KeyProviders } from "./providers/open.ts";
import { KeyRecords, type KeyRecord, type StoredRecord } from "./records.ts";
import { Sightings } from "./sightings.ts";
import { isUnder, targetOf, Wrapper, type Target } from "./wrapper.ts";

export interface TenantKeysOptions {
  blobs: BlobStore;
  providers: KeyProviders;
  /** The installation's key. */
  defaultKey: KeyRef;
  /** Whether anything is stored under the tenant's data key. */
  holdsData: (tenant: string) => Promise<boolean>;
  clock: Clock;
  logger: Logger;
}

export function openTenantKeys(options: TenantKeysOptions): TenantKeys {
  return new StoredKeys(options);
}

const checkMs = 9500;
/** How long a check waits for the blob store before it goes on without. */
const storeMs = 1000;
/** A data key is replaced only when every holder has long since heard that it is revoked, and dropped it. */
const replaceAfterMs = 2 * 60_000;

class StoredKeys implements TenantKeys {
  private readonly records: KeyRecords;
  private readonly wrapper: Wrapper;
  private readonly sightings: Sightings;

  constructor(private readonly options: TenantKeysOptions) {
    this.records = new KeyRecords(options.blobs);
    this.wrapper = new Wrapper(options.providers, options.clock);
    this.sightings = new Sightings(options.clock);
  }

  async check(tenant: string, wanted: KeyRef | undefined): Promise<KeyState> {
    try {
      await within(this.options.clock, checkMs, "The key service", () => this.tend(tenant, wanted));
      return { state: "available" };
    } catch (error) {
      return { state: hasCode(error, "key_revoked") ? "revoked" : "unavailable", message: toError(error).message };
    }
  }

  async ensure(tenant: string, wanted: KeyRef | undefined): Promise<DataKey> {
    const create = async () => this.add(tenant, undefined, await this.newRecord(tenant, this.target(wanted)));
    return this.unwrapNewest(tenant, wanted, create);
  }

  readonly open = (tenant: string): Promise<DataKey> =>
    this.unwrapNewest(tenant, undefined, () => Promise.reject(unavailable(`${tenant} has no data key yet.`)));

  private async unwrapNewest(tenant: string, wanted: KeyRef | undefined, ifNone: () => Promise<StoredRecord>) {
    try {
      const record = (await this.load(tenant)) ?? (await ifNone());
      return await this.wrapper.unwrap(tenant, record, this.target(wanted, record));
    } catch (error) {
      throw hasCode(error, "key_revoked", "key_unavailable") ? error : unavailable(toError(error).message, error);
    }
  }

  /** Fails unless the tenant's key works, and brings its record up to date if the blob store allows. */
  private async tend(tenant: string, wanted: KeyRef | undefined): Promise<void> {
    const record = await this.loadOrRecall(tenant);
    const target = this.target(wanted, record);
    if (!record) return void (await this.newRecord(tenant, target));

    const sighting = this.sightings.of(tenant);
    const dataKey = await this.wrapper.unwrap(tenant, record, target).catch(toError);
    const nowMs = this.options.clock.now();
    sighting.revokedSinceMs = hasCode(dataKey, "key_revoked") ? (sighting.revokedSinceMs ?? nowMs) : undefined;
    if (!(dataKey instanceof Error)) return this.rewrap(tenant, record, dataKey, target);

    if (sighting.revokedSinceMs === undefined) throw dataKey;
    const mayReplace = nowMs - sighting.revokedSinceMs >= replaceAfterMs;
    if (mayReplace && (await this.replace(tenant, record, this.target(wanted)))) return;
    throw isUnder(record, target) ? dataKey : revoked(`${dataKey.message} It is needed to change to the new key.`);
  }

  private async rewrap(tenant: string, record: StoredRecord, dataKey: DataKey, target: Target): Promise<void> {
    const successor = await this.successorOf(tenant, record, dataKey, target).catch((cause: unknown) => {
      // The data is intact under a key that works, so a slip in naming the next must not end any sandbox.
      throw unavailable(`The data key stays under the old key, as the new one fails. ${toError(cause).message}`, cause);
    });
    if (!successor && record.superseded.length === 0) return;
    await this.ifStoreAllows(tenant, async () => {
      await this.records.deleteSuperseded(tenant, successor ? await this.add(tenant, record, successor) : record);
      this.options.logger.info({ tenant, key: target.key }, "Rewrapped a data key");
    });
  }

  private async successorOf(tenant: string, record: KeyRecord, dataKey: DataKey, target: Target) {
    const fresh = await this.wrapper.wrap(tenant, dataKey, target);
    const isCurrent = isUnder(record, target) && fresh.wrapped.keyVersion === record.wrapped.keyVersion;
    return isCurrent ? undefined : this.wrapper.proven(tenant, dataKey, fresh);
  }

  /** Starts afresh with a new data key, if the lost one seals nothing and `target` works. */
  private async replace(tenant: string, record: StoredRecord, target: Target): Promise<boolean> {
    const fresh = await this.newRecord(tenant, target).catch(() => undefined);
    if (!fresh) return false;
    const replaced = await this.ifStoreAllows(tenant, async () => {
      if (await this.options.holdsData(tenant)) return false;
      await this.records.setAside(tenant, record);
      await this.records.deleteSuperseded(tenant, await this.add(tenant, record, fresh));
      this.options.logger.warn({ tenant }, "Replaced a data key that was revoked and sealed nothing");
      return true;
    });
    return replaced ?? false;
  }

  private async newRecord(tenant: string, target: Target): Promise<KeyRecord> {
    const dataKey = randomBytes(32);
    return this.wrapper.proven(tenant, dataKey, await this.wrapper.wrap(tenant, dataKey, target));
  }

  private async loadOrRecall(tenant: string): Promise<StoredRecord | undefined> {
    // A damaged record is no outage of the store, and is reported.
    const damage = await this.ifStoreAllows(tenant, () =>
      this.load(tenant).then(
        () => undefined,
        (error: unknown) => (hasCode(error, "key_unavailable") ? error : Promise.reject(toError(error))),
      ),
    );
    if (damage) throw damage;
    return this.sightings.of(tenant).record;
  }

  private async load(tenant: string): Promise<StoredRecord | undefined> {
    return this.remember(tenant, await this.records.newest(tenant));
  }

  private async add(tenant: string, previous: StoredRecord | undefined, record: KeyRecord): Promise<StoredRecord> {
    return this.remember(tenant, await this.records.add(tenant, previous, record));
  }

  private remember<Found extends StoredRecord | undefined>(tenant: string, record: Found): Found {
    const sighting = this.sightings.of(tenant);
    if (sighting.record?.generation !== record?.generation) sighting.revokedSinceMs = undefined;
    sighting.record = record;
    return record;
  }

  /** Undefined if it fails or is slow. Slow work goes on, and a later check finds its result. */
  private ifStoreAllows<T>(tenant: string, work: () => Promise<T>): Promise<T | undefined> {
    return within(this.options.clock, storeMs, "The blob store", work).catch((err: unknown) => {
      this.options.logger.warn({ err, tenant }, "A key check went on without the blob store");
      return undefined;
    });
  }

  private target(wanted: KeyRef | undefined, record?: KeyRecord): Target {
    return targetOf(wanted, record, this.options.defaultKey);
  }
}
