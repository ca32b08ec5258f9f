import type { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import { formatAuthority, normaliseHost } from "../../resources/host.ts";
import type { Destination } from "../../resources/network.ts";
import type { Greeting } from "./greeting.ts";
import { ignore, reset } from "./http/streams.ts";
import { printable } from "./policy/denial.ts";
import { mismatch, overLimit, type Refusal } from "./refusal.ts";
import type { Scope } from "./scope.ts";

type Hello = Extract<Greeting, { speaks: "tls" }>;

const httpProtocols = ["h2", "http/1.1", "http/1.0"];

export function isHttpHello({ protocols }: Hello): boolean {
  return protocols?.some((protocol) => httpProtocols.includes(protocol)) ?? true;
}

/** Answers a guest's handshake, or gives nothing if it fails. It reports whatever is a reason to refuse the guest. */
export async function terminate(
  stream: Duplex,
  hello: Hello,
  to: Destination,
  scope: Scope,
  report: (fault: Refusal) => void,
): Promise<TLSSocket | undefined> {
  const check = (name: unknown) => {
    if (typeof name === "string" && normaliseHost(name) !== to.host) {
      report(mismatch(to, "TLS handshake", printable(name)));
    }
  };
  check(hello.serverName);
  const mint = scope.mint();
  // The name that the guest expects, so that it can read a refusal too.
  const host = normaliseHost(hello.serverName ?? "") ?? normaliseHost(to.host);
  const context = mint && host !== undefined ? scope.certificates.contextFor(host, mint) : undefined;
  if (!context) {
    const message = `SPACE cannot inspect ${formatAuthority(to)} until the node has its certificate. Try again.`;
    report(mint ? overLimit(to, "10 new TLS names a second") : { reason: "NoAuthority", message });
    return undefined;
  }
  const secureContext = await context;
  if (stream.destroyed) return undefined;

  const socket = new TLSSocket(stream, { isServer: true, secureContext, ALPNProtocols: httpProtocols });
  socket.disableRenegotiation();
  // With no tls.Server to own the socket, errors after the handshake come only as this event.
  socket.on("error", ignore).on("_tlsError", () => socket.destroy());
  socket.once("close", () => reset(stream));
  stream.once("close", () => socket.destroy());
  const isSecure = await new Promise((resolve) => {
    socket.once("secure", () => resolve(true)).once("close", () => resolve(false));
  });
  if (!isSecure) {
    const cause = `The sandbox broke off its TLS handshake for ${formatAuthority(to)}.`;
    const message = `${cause} If the program has its own roots or pins a certificate, use a rule with protocol: TCP.`;
    scope.record({ type: "egress.failed", ...to, reason: "HandshakeFailed", message });
    return undefined;
  }
  check("servername" in socket && socket.servername);
  return socket;
}
