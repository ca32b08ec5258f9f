import { createHash } from "node:crypto";
import { z } from "zod";
import type { Credential } from "../../resources/credential.ts";
import type { SignIn, SignInSpec } from "../../resources/sign-in.ts";
import type { Sealer } from "../credentials/sealer.ts";

export interface Tokens {
  access: string;
  refresh: string | undefined;
  issuedAtMs: number;
  /** Infinity if the access token never expires. */
  expiresAtMs: number;
}

const Secrets = z.object({ version: z.literal(1), access: z.string(), refresh: z.string().optional() });

/** Covers all that decides where tokens are sent and what they are for. Changing any of it ends a credential's sign-ins. */
export function fingerprintOf({ metadata, spec }: Credential): string {
  const { provider, issuer, authorizationUrl, tokenUrl, clientId, scopes } = spec.oauth ?? {};
  const client = [provider, issuer, authorizationUrl, tokenUrl, clientId, scopes?.toSorted()];
  const bound = JSON.stringify([metadata.uid, spec.hosts.toSorted(), client]);
  return createHash("sha256").update(bound).digest().subarray(0, 20).toString("base64url");
}

function contextOf(fingerprint: string): string {
  return `sign-in ${fingerprint}`;
}

export async function sealTokens(
  sealer: Sealer,
  { tenant, fingerprint }: { tenant: string; fingerprint: string },
  { access, refresh, issuedAtMs, expiresAtMs }: Tokens,
): Promise<SignInSpec["tokens"]> {
  return {
    sealed: await sealer.seal(tenant, contextOf(fingerprint), JSON.stringify({ version: 1, access, refresh })),
    renewable: refresh !== undefined,
    issuedAt: new Date(issuedAtMs).toISOString(),
    ...(expiresAtMs !== Infinity && { expiresAt: new Date(expiresAtMs).toISOString() }),
  };
}

export async function openTokens(sealer: Sealer, signIn: SignIn): Promise<Tokens> {
  const { credential, tokens } = signIn.spec;
  const text = await sealer.open(signIn.metadata.namespace ?? "", contextOf(credential.fingerprint), tokens.sealed);
  const { access, refresh } = Secrets.parse(JSON.parse(text));
  return { access, refresh, issuedAtMs: Date.parse(tokens.issuedAt), expiresAtMs: expiryOf(signIn) };
}

/** Its access token has expired, and nothing can replace it. */
export function isSpent(signIn: SignIn, nowMs: number): boolean {
  return !signIn.spec.tokens.renewable && expiryOf(signIn) <= nowMs;
}

function expiryOf({ spec: { tokens } }: SignIn): number {
  return tokens.expiresAt === undefined ? Infinity : Date.parse(tokens.expiresAt);
}

const longestLeadMs = 5 * 60_000;

/** With a third of their life left, or five minutes if that is less. Those that cannot be refreshed serve to the end. */
export function dueAtMs({ refresh, issuedAtMs, expiresAtMs }: Tokens): number {
  return refresh === undefined ? expiresAtMs : expiresAtMs - Math.min((expiresAtMs - issuedAtMs) / 3, longestLeadMs);
}
