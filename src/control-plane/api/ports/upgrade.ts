import { ServerResponse, type IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Exchange } from "./exchange.ts";
import type { Header } from "./headers.ts";

/** A WebSocket has no half-close, so once one side has ended, the other gets only this long to follow. */
const lingerMs = 30_000;
const probeAfterMs = 60_000;

export const upgradeHeaders: Header[] = [
  ["Connection", "Upgrade"],
  ["Upgrade", "websocket"],
];

export function isWebSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === "websocket";
}

/** Node leaves the socket of an upgrade half open when its client hangs up, so whatever waits for it would go on. */
export function closeOnHangUp({ socket }: IncomingMessage): void {
  socket.once("end", () => socket.bytesWritten === 0 && socket.destroy());
}

/** Node gives an upgrade no response to refuse it with. Undefined, and cut, if an earlier reply still has the socket. */
export function responseTo(request: IncomingMessage): ServerResponse | undefined {
  const { socket } = request;
  socket.on("error", () => socket.destroy());
  const response = new ServerResponse(request);
  try {
    response.assignSocket(socket);
  } catch {
    socket.destroy();
    return undefined;
  }
  closeOnHangUp(request);
  response.shouldKeepAlive = false;
  return response.once("finish", () => socket.destroy());
}

/** Accepts the upgrade and joins the two connections. No frame is parsed, so all that the ends agree on just works. */
export function switchProtocols({ request: { socket }, signal, clock }: Exchange, headers: Header[], tunnel: Duplex) {
  const lines = [...upgradeHeaders, ...headers].map(([name, value]) => `${name}: ${value}\r\n`);
  socket.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  // A client that vanished would keep a session awake for good.
  socket.setKeepAlive(true, probeAfterMs);
  socket.pipe(tunnel).pipe(socket);

  const cut = () => void socket.destroy();
  tunnel.on("error", cut);
  signal.addEventListener("abort", cut);
  for (const side of [socket, tunnel]) {
    side.once("end", () => socket.destroyed || socket.once("close", clock.after(lingerMs, cut)));
  }
}
