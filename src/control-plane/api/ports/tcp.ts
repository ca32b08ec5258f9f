import type { Duplex } from "node:stream";
import type { FastifyRequest } from "fastify";
import { WebSocketServer, type WebSocket } from "ws";
import type { Guest } from "../../../protocol/guest.ts";
import { halfCloseProtocol, tcpOverWebSocket } from "../../../protocol/tcp-over-websocket.ts";
import { openTunnel } from "../../../protocol/tunnel.ts";
import type { Clock } from "../../../resources/clock.ts";
import { hasCode, toError } from "../../../resources/errors.ts";
import { commandBodyLimitBytes } from "../http/bodies.ts";
import { keepAlive } from "../http/streams.ts";

/** How long a guest gets to take the last bytes of a client that has left. */
const lingerMs = 30_000;
/** How long a client that is being cut off gets to read why. */
const farewellMs = 500;

const handshakes = new WebSocketServer({
  noServer: true,
  clientTracking: false,
  maxPayload: commandBodyLimitBytes,
  // `binary` is what clients of websockify ask for.
  handleProtocols: (offered) => [halfCloseProtocol, "binary"].find((name) => offered.has(name)) ?? false,
});

/** Connects first and upgrades then, so that a closed port is an HTTP error like any other. */
export async function forwardTcp(guest: Guest, port: number, { raw, ended, server }: FastifyRequest): Promise<void> {
  const { clock } = server.context;
  const connection = new AbortController();
  let client: WebSocket | undefined;
  ended.throwIfAborted();
  ended.addEventListener("abort", () => {
    // Whether a client left in good order is for its frames to say, and some may be unread yet.
    if (client && hasCode(ended.reason, "cancelled")) return;
    connection.abort(ended.reason);
    client?.once("close", clock.after(farewellMs, client.terminate.bind(client)));
  });

  const tunnel = await openTunnel(guest, port, connection.signal);
  if (tunnel.destroyed) throw toError(tunnel.errored);
  handshakes.handleUpgrade(raw, raw.socket, Buffer.alloc(0), (socket) => join((client = socket), tunnel, clock));
}

function join(socket: WebSocket, tunnel: Duplex, clock: Clock): void {
  const stream = tcpOverWebSocket(socket);
  stream.pipe(tunnel).pipe(stream);
  stream.on("error", (error) => tunnel.destroy(error));
  tunnel.on("error", (error) => stream.destroy(error));

  const stopKeepAlive = keepAlive(clock, () => socket.ping());
  socket.once("close", () => {
    stopKeepAlive();
    if (tunnel.destroyed) return;
    tunnel.once(
      "close",
      clock.after(lingerMs, () => tunnel.destroy()),
    );
  });
}
