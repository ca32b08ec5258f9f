import type { Server } from "node:http";

/** Where a client on this machine reaches the server. */
export function urlOf(http: Server): string {
  const bound = http.address();
  if (bound === null || typeof bound === "string") throw new Error("The server is not listening on a TCP port.");
  const host = bound.address.replace(/^0\.0\.0\.0$/, "127.0.0.1").replace(/^::$/, "::1");
  return `http://${bound.family === "IPv6" ? `[${host}]` : host}:${bound.port}`;
}
