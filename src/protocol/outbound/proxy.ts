import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import type { OnReadOpts, Socket } from "node:net";
import { formatAuthority } from "../../resources/host.ts";
import type { Destination } from "../../resources/network.ts";
import type { Proxy } from "./proxy-settings.ts";

/** Its message completes "HOST cannot be reached: ". It holds nothing that the proxy wrote, nor the proxy's URL. */
export class ProxyError extends Error {}

/**
 * Turns a connection to the proxy into one to `to`, whose host is an address that has passed the guard. Given a name,
 * the proxy would look it up again, and might get another answer.
 */
export async function tunnel(socket: Socket, proxy: Proxy, to: Destination, signal: AbortSignal): Promise<Socket> {
  const authority = formatAuthority(to);
  const headers = { host: authority, ...(proxy.authorization && { "proxy-authorization": proxy.authorization }) };
  const call = request({ method: "CONNECT", path: authority, headers, createConnection: () => socket });
  call.on("error", () => undefined).removeHeader("connection");
  try {
    const [reply, , early] = (await once(call.end(), "connect", { signal })) as [IncomingMessage, Socket, Buffer];
    const { statusCode = 0 } = reply;
    if (statusCode < 200 || statusCode > 299) throw new ProxyError(explain(statusCode, to.port));
    if (early.length > 0) socket.unshift(early);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

function explain(status: number, port: number): string {
  const answer = `the upstream proxy answered ${status}`;
  if (status === 407 || status === 401)
    return `${answer}. The operator must correct the user and password in SPACE_EGRESS_PROXY`;
  if (status !== 403 && status !== 405) return answer;
  return (
    `${answer}. The operator must let it CONNECT to port ${port} of this host's address, ` +
    "or list the host in SPACE_EGRESS_NO_PROXY"
  );
}

/** Gives a socket that was opened without `onread` the behaviour of one opened with it, paused. */
export function readInto(socket: Socket, onread: OnReadOpts): Socket {
  return socket.pause().on("data", (chunk: Buffer) => {
    for (let rest = chunk; rest.length > 0;) {
      const buffer = typeof onread.buffer === "function" ? onread.buffer() : onread.buffer;
      const length = rest.copy(buffer);
      rest = rest.subarray(length);
      // Only `false` pauses, as in Node, where a callback may return nothing.
      if ((onread.callback(length, buffer) as unknown) === false) socket.pause();
      if (socket.isPaused() && rest.length > 0) {
        socket.unshift(rest);
        return;
      }
    }
  });
}
