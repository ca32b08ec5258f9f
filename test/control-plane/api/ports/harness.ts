import { once } from "node:events";
import { createServer, request, type IncomingMessage, type RequestListener, type RequestOptions } from "node:http";
import { connect, createServer as createTcpServer, type AddressInfo, type Server, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import type { Guest } from "../../../../src/protocol/guest.ts";
import { reset } from "../../../../src/protocol/link/flow.ts";
import type { Flows } from "../../../../src/protocol/link/flows.ts";
import { connectPort } from "../../../../src/protocol/tunnel.ts";
import { startBackend, startReplica } from "../harness.ts";
import { clientOf, small } from "../session-harness.ts";

/** The ports of the servers that tests have started. No other is ever dialled. */
const served = new Set<number>();
export const closedPort = 9;

export async function listen(server: Server): Promise<number> {
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  served.add(port);
  onTestFinished(() => {
    served.delete(port);
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return port;
}

/** A test double for the link: the guest's ports are those servers. The node's side of a tunnel is the real one. */
export function servePorts(guest: Guest): void {
  guest.connectPort = ({ port }, call) => {
    async function open() {
      if (!served.has(port)) throw reset;
      const socket = connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => undefined);
      call.signal.addEventListener("abort", () => socket.destroyed || socket.resetAndDestroy());
      await once(socket, "connect");
      return socket;
    }
    return connectPort({ open } as unknown as Flows, port, call);
  };
}

export const serveHttp = (listener: RequestListener) => listen(createServer(listener));
export const serveTcp = (listener: (socket: Socket) => void) =>
  listen(createTcpServer({ allowHalfOpen: true }, listener));

/** Answers each request with these bytes, and closes. */
export const serveBytes = (reply: string) =>
  serveTcp((socket) => socket.once("data", () => socket.end(reply, "latin1")));

/** Echoes bodies and WebSocket messages, and keeps the head of each request. */
export async function serveEcho() {
  const seen: IncomingMessage[] = [];
  const server = createServer((incoming, response) => (seen.push(incoming), incoming.pipe(response)));
  new WebSocketServer({ server, handleProtocols: (offered) => [...offered].at(-1)! }).on(
    "connection",
    (ws, incoming) => {
      seen.push(incoming);
      ws.on("message", (data, binary) =>
        String(data) === "bye" ? ws.close(4321, "as asked") : ws.send(data, { binary }),
      );
    },
  );
  return { port: await listen(server), seen };
}

/** An API with one sandbox, named `box`. */
export async function startWithBox(options?: Parameters<typeof startReplica>[1]) {
  const backend = await startBackend();
  const api = await startReplica(backend, options);
  servePorts(api.guest);
  const client = clientOf(api);
  await client.sandboxes.create({ name: "box", ...small });
  const auth = { authorization: `Bearer ${api.operatorKey}` };
  const mount = (port: number) => `/v1/sandboxes/box/ports/${port}/http`;
  const ask = (port: number, path = "/", { headers, ...rest }: Sent = {}) =>
    send(api.url, { path: mount(port) + path, headers: { ...auth, ...headers }, ...rest });
  const wsUrl = (port: number, rest: string) =>
    `${api.url.replace("http", "ws")}/v1/sandboxes/box/ports/${port}/${rest}`;
  return { backend, api, client, ports: client.sandbox("box").ports, auth, mount, ask, wsUrl };
}

type Sent = Omit<RequestOptions, "headers"> & { headers?: Record<string, string | string[]>; body?: Buffer | string };

/** Unlike `fetch`, it sends the path and the headers as they are given. */
export async function send(url: string, { body, ...options }: Sent = {}) {
  const outgoing = request(url, { agent: false, ...options }).end(body);
  const response: IncomingMessage = (await once(outgoing, "response"))[0];
  const bytes = await buffer(response);
  const { statusCode: status, headers } = response;
  const code: unknown = headers["content-type"]?.includes("problem") && JSON.parse(String(bytes)).code;
  return { status, headers, bytes, code };
}
