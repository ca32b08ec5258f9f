import { createPrivateKey, X509Certificate } from "node:crypto";
import { dayMs, signingAlgorithmOf, x509, type KeyPair } from "./x509.ts";

/** Why a strict verifier, such as Python 3.13's, would reject what is issued under this root. */
export function faultOfRoot(root: KeyPair, nowMs: number): string | undefined {
  const parsed = parse(root);
  if (!parsed) return "it is not a certificate and an unencrypted key in PEM";
  const { native, key, certificate } = parsed;
  if (!native.checkPrivateKey(key)) return "the key is not the certificate's";
  if (!signingAlgorithmOf(key)) return "its key is not RSA, P-256 or P-384";
  if (!native.verify(native.publicKey)) return "it is not self-signed";

  const constraints = certificate.getExtension(x509.BasicConstraintsExtension);
  if (!constraints?.ca || !constraints.critical) return "it lacks critical basic constraints with CA:TRUE";
  if (constraints.pathLength === 0) return "its path length of 0 allows no intermediate";
  const usages = certificate.getExtension(x509.KeyUsagesExtension)?.usages ?? 0;
  if (!(usages & x509.KeyUsageFlags.keyCertSign)) return "its key usage lacks keyCertSign";
  if (!certificate.getExtension(x509.SubjectKeyIdentifierExtension)) return "it has no subject key identifier";
  if (certificate.notAfter.getTime() < nowMs + dayMs) return `its life ends at ${certificate.notAfter.toISOString()}`;
  return undefined;
}

function parse({ cert, key }: KeyPair) {
  try {
    const native = new X509Certificate(cert);
    return { native, certificate: new x509.X509Certificate(native.raw), key: createPrivateKey(key) };
  } catch {
    return undefined;
  }
}
