import { hkdfSync } from "node:crypto";
import type { Logger } from "pino";
import type { Clock } from "../../resources/clock.ts";
import { hasCode, toError } from "../../resources/errors.ts";
import type { KeyRef } from "../../resources/key-ref.ts";
import type { BlobStore } from "../blobs/blobs.ts";
import { within } from "./deadline.ts";
import type { DataKey, KeyState, Purpose, TenantKeys } from "./keys.ts";
import { openRecord, planOpening, type Naming } from "./opening.ts";
import { revoked, unavailable } from "./provider.ts";
import type { KeyProviders } from "./providers/open.ts";
import type { StoredRecord } from "./records.ts";
import { RememberedRecords } from "./remembered-records.ts";
import { isUnder, targetOf, Wrapper, type Target } from "./wrapper.ts";

export interface TenantKeysOptions extends Naming {
  blobs: BlobStore;
  providers: KeyProviders;
  /** Whether anything is stored under the tenant's data key. */
  holdsSealed: (tenant: string) => Promise<boolean>;
  /** Whether anything is, or a session may be about to store something. */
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
/** A data key is replaced only when every holder has long since heard that it is lost. */
const replaceAfterMs = 2 * 60_000;

class StoredKeys implements TenantKeys {
  private readonly records: RememberedRecords;
  private readonly wrapper: Wrapper;

  constructor(private readonly options: TenantKeysOptions) {
    this.records = new RememberedRecords(options.blobs, options.clock);
    this.wrapper = new Wrapper(options.providers, options.clock);
  }

  async check(tenant: string, wanted: KeyRef | undefined): Promise<KeyState> {
    try {
      await within(this.options.clock, checkMs, "The key service", () => this.tend(tenant, wanted));
      return { state: "available" };
    } catch (error) {
      return { state: hasCode(error, "key_revoked") ? "revoked" : "unavailable", message: toError(error).message };
    }
  }

  async ensure(tenant: string, wanted: KeyRef | undefined, purpose?: Purpose): Promise<DataKey> {
    const create = async () =>
      this.records.add(tenant, undefined, await this.wrapper.newRecord(tenant, this.target(wanted)));
    return derive(await this.unwrapNewest(tenant, wanted, create), purpose);
  }

  readonly open = async (tenant: string, purpose?: Purpose): Promise<DataKey> => {
    const refuse = () => Promise.reject(unavailable(`${tenant} has no data key yet.`));
    return derive(await this.unwrapNewest(tenant, undefined, refuse), purpose);
  };

  private async unwrapNewest(tenant: string, wanted: KeyRef | undefined, ifNone: () => Promise<StoredRecord>) {
    try {
      const record = (await this.read(tenant)) ?? (await ifNone());
      return await openRecord(this.wrapper, tenant, record, await planOpening(this.options, tenant, wanted, record));
    } catch (error) {
      throw hasCode(error, "key_revoked", "key_unavailable") ? error : unavailable(toError(error).message, error);
    }
  }

  /** Fails unless the tenant's key works, and brings its record up to date if the blob store allows. */
  private async tend(tenant: string, wanted: KeyRef | undefined): Promise<void> {
    const record = await this.readOrRecall(tenant);
    if (!record) {
      // Only as a trial of the key. A tenant that stores nothing needs no record.
      await this.wrapper.newRecord(tenant, this.target(wanted));
      return;
    }

    const opening = await planOpening(this.options, tenant, wanted, record);
    const dataKey = await openRecord(this.wrapper, tenant, record, opening).catch(toError);
    const isRevoked = hasCode(dataKey, "key_revoked");
    const isLost = isRevoked || (dataKey instanceof Error && !opening.isNamed);
    const lostForMs = this.records.noteCheck(tenant, { isLost });
    if (!(dataKey instanceof Error)) return this.rewrap(tenant, record, dataKey, opening.target);
    if (lostForMs >= replaceAfterMs && (await this.replace(tenant, record, this.target(wanted)))) return;
    if (!isRevoked || isUnder(record, opening.target)) throw dataKey;
    throw revoked(`${dataKey.message} It is needed to change to the new key.`);
  }

  private async rewrap(tenant: string, record: StoredRecord, dataKey: DataKey, target: Target): Promise<void> {
    const successor = await this.wrapper.successorOf(tenant, record, dataKey, target).catch((cause: unknown) => {
      // The data is intact under a key that works, so a slip in naming the next must not end any sandbox.
      throw unavailable(`The data key is intact, but cannot be wrapped anew. ${toError(cause).message}`, cause);
    });
    if (!successor && record.superseded.length === 0) return;
    await this.ifStoreAllows(tenant, async () => {
      const newest = successor ? await this.records.add(tenant, record, successor) : record;
      await this.records.deleteSuperseded(tenant, newest);
      this.options.logger.info({ tenant, key: newest.key }, "Rewrapped a data key");
    });
  }

  /** Starts afresh with a new data key, if the lost one seals nothing and `target` works. */
  private async replace(tenant: string, record: StoredRecord, target: Target): Promise<boolean> {
    const fresh = await this.wrapper.newRecord(tenant, target).catch(() => undefined);
    if (!fresh) return false;
    const replaced = await this.ifStoreAllows(tenant, async () => {
      if (await this.options.holdsData(tenant)) return false;
      await this.records.setAside(tenant, record);
      await this.records.deleteSuperseded(tenant, await this.records.add(tenant, record, fresh));
      this.options.logger.warn({ tenant }, "Replaced a data key that was lost and sealed nothing");
      return true;
    });
    return replaced ?? false;
  }

  /** Undefined only for a tenant that needs no record yet. A second data key would make its snapshots look damaged. */
  private async read(tenant: string): Promise<StoredRecord | undefined> {
    const record = await this.records.newestOrPutBack(tenant);
    if (record || !(await this.options.holdsSealed(tenant))) return record;
    throw unavailable(
      `The blob store has snapshots of ${tenant} but not their data key. Restore keys/${tenant}/, or delete its sessions.`,
    );
  }

  private async readOrRecall(tenant: string): Promise<StoredRecord | undefined> {
    // A record that is damaged or missing is no outage of the store, and is reported.
    const outcome = await this.ifStoreAllows(tenant, () => this.read(tenant).catch(ifDamaged));
    if (outcome instanceof Error) throw outcome;
    return this.records.lastRead(tenant);
  }

  /** Undefined if it fails or is slow. Slow work goes on, and a later check finds its result. */
  private ifStoreAllows<T>(tenant: string, work: () => Promise<T>): Promise<T | undefined> {
    return within(this.options.clock, storeMs, "The blob store", work).catch((err: unknown) => {
      this.options.logger.warn({ err, tenant }, "A key check went on without the blob store");
      return undefined;
    });
  }

  private target(wanted: KeyRef | undefined): Target {
    return targetOf(wanted, undefined, this.options.defaultKey);
  }
}

function derive(stored: DataKey, purpose: Purpose = "snapshots"): DataKey {
  return Buffer.from(hkdfSync("sha256", stored, "", `space data key 1 ${purpose}`, 32));
}

function ifDamaged(error: unknown): Error {
  if (hasCode(error, "key_unavailable")) return error;
  throw error;
}
