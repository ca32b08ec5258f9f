import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../../resources/clock.ts";
import { hasCode, SpaceError } from "../../../resources/errors.ts";
import type { KeyRef } from "../../../resources/key-ref.ts";
import { tenantKind, type Tenant } from "../../../resources/tenant.ts";
import type { DataKey, KeyState, Purpose, TenantKeys } from "../../../storage/keys/keys.ts";
import type { ResourceStore } from "../../../storage/store/store.ts";

/** How long after the last good check a key service that fails still lets new work start. */
const graceMs = 60_000;

export const keyReasons = { revoked: "KeyRevoked", unavailable: "KeyUnavailable" } as const;

export interface KeyObstacle {
  reason: (typeof keyReasons)[keyof typeof keyReasons];
  message: string;
}

interface Watched {
  key: KeyState;
  /** What its Tenant named at the last check. */
  wanted: KeyRef | undefined;
  lastGoodMs: number;
  held: Partial<Record<Purpose, DataKey>>;
  unwrapping: Partial<Record<Purpose, Promise<DataKey> | undefined>>;
}

/** What is known of each tenant's key, and the data keys that the controller holds while that allows it. */
export class KeyWatch {
  private readonly watched = new Map<string, Watched>();
  private readonly listeners: ((tenant: string) => void)[] = [];

  constructor(
    private readonly keys: TenantKeys,
    private readonly store: Pick<ResourceStore, "get">,
    private readonly clock: Clock,
  ) {}

  /** Calls `listener` when a tenant's key is first checked, changes its state, or has been unwrapped. */
  subscribe(listener: (tenant: string) => void): void {
    this.listeners.push(listener);
  }

  stateOf(tenant: string): KeyState | undefined {
    return this.watched.get(tenant)?.key;
  }

  tenantsWith(state: KeyState["state"]): string[] {
    return [...this.watched].flatMap(([tenant, { key }]) => (key.state === state ? [tenant] : []));
  }

  /** Whether what is known is about the key that this version of its Tenant names. */
  hasChecked(name: string, tenant: Tenant | undefined): boolean {
    const watched = this.watched.get(name);
    return watched !== undefined && isDeepStrictEqual(watched.wanted, tenant?.spec.encryption);
  }

  /** Why nothing of a checked tenant's may start, or undefined if it may. */
  obstacle(tenant: string): KeyObstacle | undefined {
    const watched = this.watched.get(tenant);
    if (!watched || watched.key.state === "available") return undefined;
    const { state, message } = watched.key;
    const isExcused = state === "unavailable" && this.clock.now() - watched.lastGoodMs < graceMs;
    return isExcused ? undefined : { reason: keyReasons[state], message };
  }

  /** The key of its snapshots, which is the only one that a node may be lent. */
  held(tenant: string): DataKey | undefined {
    return this.watched.get(tenant)?.held.snapshots;
  }

  /** Fails with `key_revoked` or `key_unavailable` if no start, fork or rewind may happen now. */
  async require(tenant: string): Promise<void> {
    const obstacle = this.obstacle(tenant);
    if (obstacle?.reason === "KeyUnavailable") throw new SpaceError("key_unavailable", obstacle.message);
    await this.dataKey(tenant);
  }

  /** The key of a tenant that is not watched is unwrapped each time, since nothing would notice its revocation. */
  async dataKey(tenant: string, purpose: Purpose = "snapshots"): Promise<DataKey> {
    const watched = this.watched.get(tenant);
    if (!watched) return this.keys.open(tenant, purpose);
    refuseIfRevoked(watched);
    return watched.held[purpose] ?? (watched.unwrapping[purpose] ??= this.unwrap(tenant, watched, purpose));
  }

  async check(tenant: string, wanted: KeyRef | undefined): Promise<void> {
    this.record(tenant, wanted, await this.keys.check(tenant, wanted));
  }

  forget(tenant: string): void {
    this.watched.delete(tenant);
  }

  private record(tenant: string, wanted: KeyRef | undefined, found: KeyState): void {
    const before = this.watched.get(tenant);
    const watched: Watched = before ?? { key: found, wanted, lastGoodMs: -Infinity, held: {}, unwrapping: {} };
    // Only a good answer ends a revocation.
    const key = found.state === "unavailable" && watched.key.state === "revoked" ? watched.key : found;
    // A check can replace a data key that was lost and sealed nothing, so one from before a failure is fetched anew.
    const hasRecovered = key.state === "available" && watched.key.state !== "available";
    const isNews = before?.key.state !== key.state || !isDeepStrictEqual(before.wanted, wanted);
    this.watched.set(tenant, Object.assign(watched, { key, wanted }));
    if (key.state === "available") watched.lastGoodMs = this.clock.now();
    if (key.state === "revoked" || hasRecovered) watched.held = {};
    if (isNews) this.announce(tenant);
  }

  private async unwrap(tenant: string, watched: Watched, purpose: Purpose): Promise<DataKey> {
    try {
      // Not the mirror's: a data key that is made now must never lie under a key that its tenant has just replaced.
      const current = await this.store.get(tenantKind, { name: tenant });
      const dataKey = await this.keys.ensure(tenant, current?.spec.encryption, purpose);
      refuseIfRevoked(watched);
      watched.held[purpose] = dataKey;
      this.announce(tenant);
      return dataKey;
    } catch (error) {
      if (hasCode(error, "key_revoked"))
        this.record(tenant, watched.wanted, { state: "revoked", message: error.message });
      throw error;
    } finally {
      watched.unwrapping[purpose] = undefined;
    }
  }

  private announce(tenant: string): void {
    for (const listener of this.listeners) listener(tenant);
  }
}

function refuseIfRevoked({ key }: Watched): void {
  if (key.state === "revoked") throw new SpaceError("key_revoked", key.message);
}
