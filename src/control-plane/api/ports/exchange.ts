import type { IncomingMessage, ServerResponse } from "node:http";
import type { Clock } from "../../../resources/clock.ts";

/** One request of a caller's, and where its answer goes. */
export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Node has handed over the socket, and parses nothing more on it. */
  isUpgrade: boolean;
  /** Must abort when the response closes. Sooner, it cuts the exchange. */
  signal: AbortSignal;
  clock: Clock;
}
