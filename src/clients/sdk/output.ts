import { setTimeout as delay } from "node:timers/promises";
import { hasCode, SpaceError } from "../../resources/errors.ts";
import type { Exit } from "../../resources/process.ts";
import { OutputStreamEvent } from "../../resources/rest-guest.ts";
import { errorFromProblem } from "./errors.ts";
import { readServerSentEvents } from "./server-sent-events.ts";
import type { CallOptions, Transport } from "./transport.ts";

/** `cursor` is the place just after the item. */
export type Output =
  { type: "stdout" | "stderr"; data: Buffer; cursor: string } | { type: "exit"; exit: Exit; cursor: string };

export interface OutputOptions extends CallOptions {
  /** Where to go on from. By default, the oldest byte that is still held. */
  cursor?: string | undefined;
  /** With no cursor, fail with `cursor_expired` unless the very first byte is still held. */
  fromStart?: boolean;
  /** The pauses before each reconnection. They start over once one works; when they run out, the failure is thrown. */
  retryDelaysMs?: readonly number[];
}

const defaultDelaysMs = [0, 100, 250, 500, 1000, 2000, 4000];

export async function* followOutput(
  transport: Transport,
  path: string,
  options: OutputOptions,
): AsyncGenerator<Output> {
  const { signal, fromStart, retryDelaysMs = defaultDelaysMs } = options;
  let { cursor } = options;
  let failures = 0;
  for (;;) {
    try {
      const query = { cursor, encoding: "base64" };
      const { headers, body } = await transport.open({ method: "GET", path, query, signal });
      const skippedBytes = fromStart ? Number(headers["space-skipped-bytes"]) : 0;
      const connectedAtMs = performance.now();
      try {
        for await (const item of readOutput(body)) {
          // Thrown inside the loop, so that leaving it closes the connection.
          if (skippedBytes > 0) throw outputLost(skippedBytes);
          cursor = item.cursor;
          failures = 0;
          yield item;
        }
        return;
      } finally {
        // A quiet command may outlast any number of connections, as behind a proxy that cuts idle ones.
        if (performance.now() - connectedAtMs > 1000) failures = 0;
      }
    } catch (error) {
      const delayMs = retryDelaysMs[failures++];
      if (delayMs === undefined || !hasCode(error, "unavailable", "link_reset")) throw error;
      await delay(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}

async function* readOutput(body: AsyncIterable<Buffer>): AsyncGenerator<Output> {
  for await (const received of readServerSentEvents(body)) {
    const sent = OutputStreamEvent.parse(received);
    if (sent.event === "error") throw errorFromProblem(sent.data);
    if (sent.event === "exit") {
      yield { type: "exit", exit: sent.data, cursor: sent.id };
      return;
    }
    yield { type: sent.event, data: Buffer.from(sent.data.data, "base64"), cursor: sent.id };
  }
  throw new SpaceError("unavailable", "The output ended before the command did. Check that the server is running.");
}

function outputLost(bytes: number): SpaceError {
  const message = `The first ${bytes} bytes of output were dropped before they were read. Send the output to a file.`;
  return new SpaceError("cursor_expired", message);
}
