import { once } from "node:events";
import { Duplex, PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import { SpaceError, toError } from "../resources/errors.ts";
import type { Guest, PortEvent } from "./guest.ts";
import { reset } from "./link/flow.ts";
import type { Flows } from "./link/flows.ts";
import type { Upload } from "./rpc/service.ts";

// The two halves of `Guest.connectPort`: a connection as a call, and that call as a connection again.

/**
 * A TCP connection to a port in a guest. Fails with `port_closed` if nothing listens there. Each direction ends by
 * itself. A cut, from either side or by `signal`, is an error and never an end, and destroying it resets the guest's
 * socket. Once both directions have ended, what was written is delivered whatever becomes of `signal`.
 */
export async function openTunnel(
  guest: Pick<Guest, "connectPort">,
  port: number,
  signal: AbortSignal,
): Promise<Duplex> {
  signal.throwIfAborted();
  const call = new AbortController();
  const body = new PassThrough().on("error", () => undefined);
  let wanted: (() => void) | undefined;
  const tunnel: Duplex = new Duplex({
    read: () => wanted?.(),
    write: (chunk: Buffer, _encoding, done) => void body.write(chunk, done),
    final(done) {
      body.end();
      done();
    },
    destroy(error, done) {
      signal.removeEventListener("abort", abort);
      if (!tunnel.readableEnded || !tunnel.writableFinished) {
        call.abort(error ?? reset);
        body.destroy(error ?? reset);
      }
      done(error);
    },
  });
  // It can fail before its owner has had a turn to listen.
  tunnel.on("error", () => undefined);
  const abort = () => tunnel.destroy(toError(signal.reason));
  signal.addEventListener("abort", abort);

  async function deliver(events: AsyncIterable<PortEvent>): Promise<void> {
    for await (const event of events) {
      if (event.type === "end") {
        tunnel.push(null);
        // A cut that follows must not discard a reply that is whole.
        await once(tunnel, "end", { signal: call.signal });
      } else if (!tunnel.push(event.data)) {
        await new Promise<void>((resolve) => (wanted = resolve));
      }
    }
  }

  try {
    const { items } = await guest.connectPort({ port }, { signal: call.signal, body });
    deliver(items).catch((error: unknown) => tunnel.destroy(toError(error)));
    return tunnel;
  } catch (error) {
    tunnel.destroy();
    throw error;
  }
}

/** `Guest.connectPort`, on the node that has the guest's link. */
export async function connectPort(flows: Flows, port: number, { body, signal }: Upload) {
  if (!Number.isInteger(port) || port < 1 || port > 0xffff) {
    throw new SpaceError("invalid_request", `${port} is not a port. Give a number from 1 to 65535.`);
  }
  const flow = await flows.open({ host: "localhost", port }, signal).catch((error: unknown) => {
    if (error !== reset) throw error;
    throw new SpaceError("port_closed", `Nothing listens on port ${port} in the sandbox. Start the server first.`);
  });
  send(body, flow).catch((error: unknown) => flow.destroy(toError(error)));
  return { head: {}, items: eventsOf(flow) };
}

async function send(body: Upload["body"], flow: Duplex): Promise<void> {
  for await (const chunk of body) {
    await new Promise<void>((resolve, reject) => flow.write(chunk, (error) => (error ? reject(error) : resolve())));
  }
  flow.end();
}

async function* eventsOf(flow: Duplex): AsyncGenerator<PortEvent> {
  try {
    const chunks: AsyncIterable<Buffer> = flow.iterator({ destroyOnReturn: false });
    for await (const data of chunks) yield { type: "data", data };
    yield { type: "end" };
    if (!flow.writableFinished) await finished(flow);
  } finally {
    flow.destroy();
  }
}
