import { once } from "node:events";
import { connect, type OnReadOpts, type Socket } from "node:net";
import type { Clock } from "../../resources/clock.ts";
import { toError } from "../../resources/errors.ts";
import type { Destination } from "../../resources/network.ts";

/** As RFC 8305 advises. */
const headStartMs = 250;
/** A guest may own the name, and so choose how many addresses it has. */
const mostAttempts = 8;

/** `to.host` is an address. */
export type Dial = (to: Destination, signal: AbortSignal, onread?: OnReadOpts) => Promise<Socket>;

export const dialTcp: Dial = (to, signal, onread) => {
  const socket = connect({
    ...to,
    allowHalfOpen: true,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
    onread,
  });
  return whenReady(onread ? socket.pause() : socket, "connect", signal);
};

/** Destroys a socket that does not get there. */
export async function whenReady<S extends Socket>(socket: S, event: string, signal: AbortSignal): Promise<S> {
  // An error may come while the socket is between owners. The next one finds it destroyed.
  socket.on("error", () => undefined);
  try {
    await once(socket, event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/**
 * The first of the addresses to connect, or else the first one's error. Each has a head start on the next. Node's own
 * `autoSelectFamily` gives an attempt up when it starts the next, so it cannot reach a host that is merely far away.
 */
export function firstToConnect(
  addresses: string[],
  attempt: (address: string, signal: AbortSignal) => Promise<Socket>,
  clock: Clock,
  signal: AbortSignal,
): Promise<Socket> {
  signal.throwIfAborted();
  const waiting = alternateFamilies(addresses).slice(0, mostAttempts);
  const running = new Set<AbortController>();
  let firstError: Error | undefined;
  let cancelHeadStart: (() => void) | undefined;

  return new Promise((resolve, reject) => {
    function finish(): void {
      cancelHeadStart?.();
      signal.removeEventListener("abort", giveUp);
      for (const loser of running) loser.abort();
      running.clear();
    }

    function giveUp(): void {
      finish();
      reject(signal.aborted ? toError(signal.reason) : toError(firstError));
    }

    function startNext(): void {
      cancelHeadStart?.();
      const address = waiting.shift();
      if (address === undefined) {
        if (running.size === 0) giveUp();
        return;
      }
      if (waiting.length > 0) cancelHeadStart = clock.after(headStartMs, startNext);
      const own = new AbortController();
      running.add(own);
      attempt(address, own.signal).then(
        (socket) => {
          if (!running.delete(own)) return void socket.destroy();
          finish();
          resolve(socket);
        },
        (error: unknown) => {
          firstError ??= toError(error);
          if (running.delete(own)) startNext();
        },
      );
    }

    signal.addEventListener("abort", giveUp);
    startNext();
  });
}

/** IPv4 leads, since many nodes and pods have no route for IPv6. */
function alternateFamilies(addresses: string[]): string[] {
  const ipv4 = addresses.filter((address) => !address.includes(":"));
  const ipv6 = addresses.filter((address) => address.includes(":"));
  return addresses.flatMap((_address, index) => [ipv4[index], ipv6[index]]).filter((each) => each !== undefined);
}
