import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { OutboundError, type Outbound } from "./outbound.ts";

const mostReplyBytes = 1024 * 1024;
const statusesWithoutBody = [204, 205, 304];

/** One request on a connection of its own. It asks for no compression, so the bound on the reply is a true one. */
export async function fetchOnce(
  way: Pick<Outbound, "connect" | "connectTls">,
  request: Request,
  signal: AbortSignal,
): Promise<Response> {
  const url = new URL(request.url);
  const tls = url.protocol === "https:";
  if (!tls && url.protocol !== "http:") throw new OutboundError("AddressRefused", "Give an http or https URL.");
  const body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
  const to = { host: url.hostname, port: Number(url.port) || (tls ? 443 : 80) };
  const socket = await (tls ? way.connectTls(to, ["http/1.1"], signal) : way.connect(to, signal));
  try {
    const response = await exchange(socket, request, body, signal);
    return Object.defineProperty(response, "url", { value: request.url });
  } finally {
    socket.destroy();
  }
}

async function exchange(socket: Socket, request: Request, body: Buffer | undefined, signal: AbortSignal) {
  const { host, pathname, search } = new URL(request.url);
  const call = httpRequest({
    method: request.method,
    path: pathname + search,
    headers: { "user-agent": "space", ...Object.fromEntries(request.headers), host, "accept-encoding": "identity" },
    createConnection: () => socket,
    signal,
  });
  call.on("error", () => undefined).end(body);
  const [reply] = (await once(call, "response", { signal })) as [IncomingMessage];

  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of reply as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > mostReplyBytes) throw new OutboundError("Unreachable", `The reply of ${host} is larger than 1 MiB.`);
    chunks.push(chunk);
  }
  const { statusCode: status = 0, headersDistinct } = reply;
  const headers = Object.entries(headersDistinct).flatMap(([name, values = []]) => values.map((each) => [name, each]));
  return new Response(statusesWithoutBody.includes(status) ? null : Buffer.concat(chunks), { status, headers });
}
