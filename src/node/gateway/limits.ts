import type { Clock } from "../../resources/clock.ts";
import { takeToken, type Bucket } from "../../storage/coordination/token-bucket.ts";
import type { EgressLimits } from "./contract.ts";

export const defaultEgressLimits: EgressLimits = {
  connections: 256,
  connectionsPerSecond: 100,
  requestsPerSecond: 500,
};

/** A rate, with a burst of two seconds' worth. */
export class Allowance {
  private bucket: Bucket | undefined;

  constructor(
    private readonly perSecond: number,
    private readonly clock: Clock,
    private readonly burst = 2 * perSecond,
  ) {}

  take(): boolean {
    const { bucket, waitMs } = takeToken(
      this.bucket,
      { perSecond: this.perSecond, burst: this.burst },
      this.clock.now(),
    );
    this.bucket = bucket;
    return waitMs === 0;
  }
}

/** How many of something may be open at once. */
export class Slots {
  private taken = 0;

  constructor(readonly most: number) {}

  take(): boolean {
    if (this.taken >= this.most) return false;
    this.taken++;
    return true;
  }

  give(): void {
    this.taken--;
  }
}

export type Budget = ReturnType<typeof openBudget>;

/** What one sandbox may spend of its node. */
export function openBudget(limits: EgressLimits, clock: Clock) {
  return {
    limits,
    connections: new Slots(limits.connections),
    newConnections: new Allowance(limits.connectionsPerSecond, clock),
    /** Each may hold a socket, and HTTP/2 would otherwise multiply the limit on connections by that on streams. */
    requests: new Slots(Math.max(2 * limits.connections, 128)),
    newRequests: new Allowance(limits.requestsPerSecond, clock),
    /** Telling a connection that it is over a limit can take a TLS handshake, so that has a limit too. */
    explanations: new Slots(32),
    newExplanations: new Allowance(20, clock),
    /** Each can hold a window of 16 MiB. */
    brotliDecoders: new Slots(32),
  };
}
