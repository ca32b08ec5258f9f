import type { Duplex } from "node:stream";
import { sleep } from "../../resources/clock.ts";
import type { Destination } from "../../resources/network.ts";
import type { Slots } from "./limits.ts";
import { overLimit, type Refusal } from "./refusal.ts";
import type { Scope } from "./scope.ts";

/** Waits for a new connection's turn, or gives the limit that it is over. */
export async function admit(
  stream: Duplex,
  to: Destination,
  { budget, clock }: Scope,
  closed: AbortSignal,
): Promise<Refusal | undefined> {
  const { limits, connections, newConnections } = budget;
  if (connections.isFull) return overLimit(to, `${limits.connections} open connections`, "SPACE_EGRESS_CONNECTIONS");
  const waitMs = newConnections.book();
  if (waitMs === undefined) {
    return overLimit(to, `${limits.connectionsPerSecond} connections a second`, "SPACE_EGRESS_CONNECTIONS_PER_SECOND");
  }
  occupy(connections, stream);
  if (waitMs > 0) await sleep(clock, waitMs, closed);
  return undefined;
}

/** Takes a slot until the stream closes. */
export function occupy(slots: Slots, stream: Duplex): boolean {
  if (!slots.take()) return false;
  stream.once("close", () => slots.give());
  return true;
}
