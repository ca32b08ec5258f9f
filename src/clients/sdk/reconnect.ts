import { setTimeout as delay } from "node:timers/promises";
import { hasCode } from "../../resources/errors.ts";
import type { CallOptions } from "./transport.ts";

export interface ReconnectOptions extends CallOptions {
  /** The pauses before each reconnection. They start over once one works; when they run out, the failure is thrown. */
  retryDelaysMs?: readonly number[];
}

const defaultDelaysMs = [0, 100, 250, 500, 1000, 2000, 4000];

/** The items of a stream, through broken connections. `connect` must go on from the last item that it gave. */
export async function* reconnecting<Item>(
  connect: () => Promise<AsyncIterable<Item>>,
  { signal, retryDelaysMs = defaultDelaysMs }: ReconnectOptions,
): AsyncGenerator<Item> {
  let failures = 0;
  for (;;) {
    try {
      const items = await connect();
      const connectedAtMs = performance.now();
      try {
        for await (const item of items) {
          failures = 0;
          yield item;
        }
        return;
      } finally {
        // A quiet stream may outlast any number of connections, as behind a proxy that cuts idle ones.
        if (performance.now() - connectedAtMs > 1000) failures = 0;
      }
    } catch (error) {
      const delayMs = retryDelaysMs[failures++];
      if (delayMs === undefined || !hasCode(error, "unavailable", "link_reset")) throw error;
      await delay(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}
