// The X.509 library needs this loaded before itself.
import "reflect-metadata";
import { createPrivateKey, KeyObject, webcrypto } from "node:crypto";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { LRUCache } from "lru-cache";
import type { AuthorityLoan } from "../../protocol/loans.ts";
import type { Clock } from "../../resources/clock.ts";
import { isAddress } from "../../resources/host.ts";
import { Allowance } from "./limits.ts";

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const hourMs = 60 * 60 * 1000;
/** For a guest whose clock is behind. */
const backdatingMs = 24 * hourMs;
const lifeMs = 24 * hourMs;
const renewalMs = 6 * hourMs;
const longestCommonName = 64;

export type Mint = (host: string, nowMs: number) => Promise<SecureContext>;

/** All of an intermediate's certificates share one key, which never leaves the gateway. */
export function mintWith(authority: AuthorityLoan): Mint {
  let signer: ReturnType<typeof openSigner> | undefined;
  return async (host, nowMs) => {
    const { issuer, signingKey, publicKey, key, identifiers } = await (signer ??= openSigner(authority));
    const certificate = await x509.X509CertificateGenerator.create({
      subject: [{ O: ["SPACE gateway"] }, ...(host.length <= longestCommonName ? [{ CN: [host] }] : [])],
      issuer: issuer.subjectName,
      publicKey,
      signingKey,
      signingAlgorithm: algorithm,
      notBefore: new Date(nowMs - backdatingMs),
      notAfter: new Date(Math.min(nowMs + lifeMs, issuer.notAfter.getTime())),
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension([{ type: isAddress(host) ? "ip" : "dns", value: host }]),
        ...identifiers,
      ],
    });
    return createSecureContext({ key, cert: `${certificate.toString("pem")}\n${authority.cert}`, ca: [] });
  };
}

async function openSigner(authority: AuthorityLoan) {
  const issuer = new x509.X509Certificate(authority.cert);
  const der = createPrivateKey(authority.key).export({ type: "pkcs8", format: "der" });
  const { publicKey, privateKey } = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
  const issuerId = issuer.getExtension(x509.SubjectKeyIdentifierExtension)?.keyId;
  return {
    issuer,
    signingKey: await webcrypto.subtle.importKey("pkcs8", der, algorithm, false, ["sign"]),
    publicKey,
    key: KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }),
    identifiers: [
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      ...(issuerId === undefined ? [] : [new x509.AuthorityKeyIdentifierExtension(issuerId)]),
    ],
  };
}

/** One sandbox's. A shared cache would tell a guest, by a certificate's dates, which names its neighbours use. */
export class Certificates {
  private readonly held = new LRUCache<string, { mint: Mint; atMs: number; context: Promise<SecureContext> }>({
    max: 128,
  });
  private readonly newNames: Allowance;

  constructor(
    private readonly clock: Clock,
    private readonly onMint: () => void,
  ) {
    this.newNames = new Allowance(10, clock, 200);
  }

  /** Nothing, if the sandbox asks for new names too fast. */
  contextFor(host: string, mint: Mint): Promise<SecureContext> | undefined {
    const nowMs = this.clock.now();
    const held = this.held.get(host);
    if (held?.mint === mint && Math.abs(nowMs - held.atMs) < renewalMs) return held.context;
    if (!this.newNames.take()) return undefined;
    this.onMint();
    const context = mint(host, nowMs);
    this.held.set(host, { mint, atMs: nowMs, context });
    return context;
  }
}
