import { LRUCache } from "lru-cache";
import type { Clock } from "../../resources/clock.ts";
import type { StoredRecord } from "./records.ts";

/** What this process last saw of a tenant's key. It holds nothing in the clear. */
export interface Sighting {
  /** What `check` goes by while the blob store is down. */
  record?: StoredRecord | undefined;
  /** Since when every check has found the record's key revoked. */
  revokedSinceMs?: number | undefined;
}

/** After so long unused, another replica has been leading. It may have rewrapped, and the old key be rightly gone. */
const lifeMs = 10 * 60_000;

export class Sightings {
  private readonly byTenant = new LRUCache<string, { sighting: Sighting; usedAtMs: number }>({ max: 100_000 });

  constructor(private readonly clock: Clock) {}

  of(tenant: string): Sighting {
    const usedAtMs = this.clock.now();
    const kept = this.byTenant.get(tenant);
    const sighting = kept && usedAtMs - kept.usedAtMs < lifeMs ? kept.sighting : {};
    this.byTenant.set(tenant, { sighting, usedAtMs });
    return sighting;
  }
}
