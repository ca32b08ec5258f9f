import { request as httpRequest, type ClientRequest, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Guest } from "../../../protocol/guest.ts";
import { explainsCut } from "../../../protocol/tcp-over-websocket.ts";
import { openTunnel } from "../../../protocol/tunnel.ts";
import { SpaceError } from "../../../resources/errors.ts";
import { hasBody } from "../http/problems.ts";
import { fieldError } from "../services/validation.ts";
import type { Exchange } from "./exchange.ts";
import { endToEnd, fromGuest, type Header } from "./headers.ts";
import { isWebSocket, switchProtocols, upgradeHeaders } from "./upgrade.ts";

/** Where a request goes in a guest, and what becomes of the headers each way. */
export interface Crossing {
  port: number;
  /** The path and query, as they are sent. */
  target: string;
  inward(headers: Header[]): Header[];
  outward(headers: Header[]): Header[];
}

const mostInterimReplies = 16;

/**
 * Passes one request to a guest's server, on a connection of its own. Settles once the reply's head is written, and
 * rejects only if nothing is. The bodies stream on.
 */
export async function forwardHttp(guest: Guest, crossing: Crossing, exchange: Exchange): Promise<void> {
  const { request, response, isUpgrade, signal } = exchange;
  if (isUpgrade && hasBody(request)) {
    throw fieldError("invalid_request", "Upgrade", "A request with a body cannot upgrade. Remove the header.");
  }
  const tunnel = await openTunnel(guest, crossing.port, signal);
  const wantsWebSocket = isUpgrade && isWebSocket(request);
  const outgoing = send(request, crossing, tunnel, wantsWebSocket);

  await new Promise<void>((resolve, reject) => {
    let reply: IncomingMessage | undefined;
    function fail(cause?: Error): void {
      if (reply?.complete) return;
      if (reply) cut(exchange);
      else reject(explainsCut(cause) ? cause : noReply(crossing.port, cause));
      tunnel.destroy();
    }
    // First, because Node takes a failure for the end of a body that has no stated length.
    tunnel.prependListener("error", fail);
    outgoing.on("error", fail).on("close", () => reply ?? fail());
    if (tunnel.destroyed) fail(tunnel.errored ?? undefined);

    let interimReplies = 0;
    outgoing.on("information", () => ++interimReplies > mostInterimReplies && fail());
    outgoing.on("upgrade", (accepted, _, early) => {
      if (!wantsWebSocket || !isWebSocket(accepted)) {
        fail();
        return;
      }
      reply = accepted;
      tunnel.off("error", fail).unshift(early);
      switchProtocols(exchange, crossing.outward(fromGuest(accepted.rawHeaders)), tunnel);
      resolve();
    });
    outgoing.on("response", (incoming) => {
      incoming.on("error", fail);
      if (tunnel.destroyed || !canRelay(incoming)) {
        fail();
        return;
      }
      reply = incoming;
      signal.addEventListener("abort", () => response.writableFinished || cut(exchange));
      relay(incoming, crossing, exchange);
      resolve();
    });
  });
}

function send(request: IncomingMessage, crossing: Crossing, tunnel: Duplex, wantsWebSocket: boolean): ClientRequest {
  const { method, rawHeaders, headers } = request;
  const outgoing = httpRequest({ method, path: crossing.target, setHost: false, createConnection: () => tunnel });
  outgoing.setHeader("Host", `localhost:${crossing.port}`);
  for (const [name, value] of [...crossing.inward(endToEnd(rawHeaders)), ...(wantsWebSocket ? upgradeHeaders : [])]) {
    outgoing.appendHeader(name, value);
  }
  if (headers["transfer-encoding"]) outgoing.setHeader("Transfer-Encoding", headers["transfer-encoding"]);
  else if (headers["content-length"]) outgoing.setHeader("Content-Length", headers["content-length"]);
  if (!hasBody(request)) return outgoing.end();

  flushHead(outgoing);
  // A server may answer before it has read everything, and the client must get to finish sending to hear that.
  tunnel.once("close", () => request.unpipe(outgoing).resume());
  return request.pipe(outgoing);
}

function canRelay({ statusCode = 0, headers }: IncomingMessage): boolean {
  return statusCode >= 200 && /^chunked$/i.test(headers["transfer-encoding"] ?? "chunked");
}

function relay(reply: IncomingMessage, crossing: Crossing, { response, isUpgrade }: Exchange): void {
  for (const [name, value] of crossing.outward(fromGuest(reply.rawHeaders))) response.appendHeader(name, value);
  // A proxy that believed a 204's length would take the next reply on this connection for its body.
  const length = reply.statusCode === 204 ? undefined : reply.headers["content-length"];
  // Last, because Node re-encodes a `Content-Disposition` that follows it.
  if (length) response.setHeader("Content-Length", length);
  if (isUpgrade) {
    response.setHeader("Connection", "close");
    // Node no longer passes this on from a socket that it has handed over.
    response.socket?.on("drain", () => response.emit("drain"));
  }
  response.statusCode = reply.statusCode ?? 0;
  flushHead(response);
  reply.pipe(response);
}

/** `flushHeaders` would encode a header's bytes as UTF-8 a second time. */
function flushHead(message: ClientRequest | ServerResponse): void {
  message.write(Buffer.alloc(0));
}

/** HTTP/1.0 has no chunks, so there an orderly close would pass for the body's end. */
function cut({ request, response }: Exchange): void {
  if (request.httpVersion === "1.0" && request.socket.writable) request.socket.resetAndDestroy();
  else response.destroy();
}

function noReply(port: number, cause: Error | undefined): SpaceError {
  const message = `The server on port ${port} gave no valid HTTP reply. If it speaks something else, forward TCP.`;
  return new SpaceError("bad_reply", message, { cause });
}
