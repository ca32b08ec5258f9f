import { createEgressRoot, openAuthorityIssuer } from "../../control-plane/installation/egress-authority.ts";
import { generateSigningKey, parseSigningKey } from "../../control-plane/installation/signing-key.ts";
import type { Clock } from "../../resources/clock.ts";
import { homeFiles, readOrCreate } from "./home.ts";

/** The egress root and the signing key of a home, made at its first start. The caller must hold the server lock. */
export async function openIdentity(home: string, clock: Clock) {
  const files = homeFiles(home);
  // One file, so that no crash leaves a certificate without its key.
  const pem = await readOrCreate(files.egressRoot, async () => {
    const { cert, key } = await createEgressRoot(clock);
    return (cert + key).trim();
  });
  return {
    authority: openAuthorityIssuer({ cert: pem, key: pem }, clock, files.egressRoot),
    signingKey: parseSigningKey(await readOrCreate(files.signingKey, generateSigningKey), files.signingKey),
  };
}
