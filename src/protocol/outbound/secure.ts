import { X509Certificate } from "node:crypto";
import type { Socket } from "node:net";
import { connect, createSecureContext, rootCertificates, type SecureContext, type TLSSocket } from "node:tls";
import { errnoOf } from "../../resources/errors.ts";
import { isAddress } from "../../resources/host.ts";
import { whenReady } from "./dial.ts";
import { OutboundError } from "./outbound.ts";

/** Starts TLS on a socket, and settles once the certificate is verified for `host`. A failure destroys the socket. */
export type Secure = (socket: Socket, host: string, alpn: string[], signal: AbortSignal) => Promise<TLSSocket>;

export function trusting(furtherCas: string | undefined): Secure {
  const further = furtherCas === undefined ? undefined : certificatesIn(furtherCas);
  // Parsing the public roots takes tens of milliseconds, so it is done once, and not at start-up.
  let secureContext: SecureContext | undefined;

  return async (socket, host, alpn, signal) => {
    secureContext ??= createSecureContext({ ca: further && [...rootCertificates, ...further], minVersion: "TLSv1.2" });
    // TLS takes this from the socket beneath. A pool must see a connection close when the server ends it.
    socket.allowHalfOpen = false;
    const secured = connect({
      socket,
      host,
      ...(!isAddress(host) && { servername: host }),
      ...(alpn.length > 0 && { ALPNProtocols: alpn }),
      secureContext,
      // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED has no say.
      rejectUnauthorized: true,
    });
    return whenReady(secured, "secureConnect", signal).catch((cause: unknown) => {
      socket.destroy();
      // Node's types deny it, but this is null unless verification has failed.
      throw (secured.authorizationError as unknown) ? certificateError(host, cause) : cause;
    });
  };
}

function certificateError(host: string, cause: unknown): OutboundError {
  const code = errnoOf(cause) ?? "unverified";
  const remedy = /ISSUER|SELF_SIGNED|LEAF_SIGNATURE/.test(code)
    ? " If a private CA signed it, the operator can add that CA to SPACE_EGRESS_CA."
    : "";
  return new OutboundError("CertificateInvalid", `The certificate of ${host} is invalid (${code}).${remedy}`, {
    cause,
  });
}

/** OpenSSL would skip what it cannot read, and say nothing. */
function certificatesIn(pem: string): string[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [pem];
  try {
    return blocks.map((block) => new X509Certificate(block).toString());
  } catch (cause) {
    throw new Error("The further CAs to trust cannot be read. Give one or more certificates in PEM.", { cause });
  }
}
