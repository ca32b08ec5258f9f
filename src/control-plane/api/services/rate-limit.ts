import { SpaceError } from "../../../resources/errors.ts";
import type { Coordination } from "../../../storage/coordination/coordination.ts";

export class RateLimited extends SpaceError {
  readonly retryAfterSeconds: number;

  constructor(fault: string, waitMs: number) {
    const seconds = Math.ceil(waitMs / 1000);
    super("rate_limited", `${fault} Try again in ${seconds} s.`);
    this.retryAfterSeconds = seconds;
  }
}

/** Counts one request against a tenant's rate, which all replicas share. A rate of 0 is no limit. */
export async function countRequest(coordination: Coordination, tenant: string, perSecond: number): Promise<void> {
  if (perSecond === 0) return;
  const waitMs = await coordination.take(`requests:${tenant}`, { perSecond, burst: Math.max(perSecond, 1) });
  if (waitMs > 0) throw new RateLimited(`This tenant is over its rate of ${perSecond} requests a second.`, waitMs);
}
