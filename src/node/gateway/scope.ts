import type { Logger } from "pino";
import type { Outbound } from "../../protocol/outbound/outbound.ts";
import type { Clock } from "../../resources/clock.ts";
import type { GatewayEvent } from "../../resources/event.ts";
import type { Wallet } from "../credentials/wallet.ts";
import type { Certificates, Mint } from "./certificates.ts";
import type { Budget } from "./limits.ts";
import type { GatewayMetrics } from "./metrics.ts";
import type { Policy } from "./policy/policy.ts";

/** What all of a node's sandboxes share. */
export interface Services {
  outbound: Outbound;
  clock: Clock;
  logger: Logger;
  metrics: GatewayMetrics;
  /** Unset until the node has been lent an authority. */
  mint: () => Mint | undefined;
}

type Undated<Event> = Event extends unknown ? Omit<Event, "at"> : never;

/** What all of one sandbox's flows share. */
export interface Scope extends Services {
  policy: Policy;
  wallet: Wallet;
  budget: Budget;
  certificates: Certificates;
  record: (event: Undated<GatewayEvent>) => void;
}
