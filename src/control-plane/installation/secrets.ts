import { randomBytes } from "node:crypto";
import type { Logger } from "pino";
import { z } from "zod";
import type { Clock } from "../../resources/clock.ts";
import { hasCode, SpaceError } from "../../resources/errors.ts";
import { generateKeyList } from "../../storage/keys/providers/key-list.ts";
import { ifNotFound, type Kubernetes } from "../../storage/kubernetes/client.ts";
import { generateApiKey } from "../api/api-keys.ts";
import { createAuthority, issueCertificate, type Holder } from "./certificates.ts";
import { createEgressRoot } from "./egress-authority.ts";
import { generateSigningKey } from "./signing-key.ts";
import type { KeyPair } from "./x509.ts";

/** A Secret is named after the release, and then one of these. */
export const SecretSuffix = z.enum([
  "ca",
  "api-tls",
  "controller-tls",
  "node-tls",
  "egress-ca",
  "signing-key",
  "api-key",
  "redis",
  "s3",
  "default-key",
]);
export type SecretSuffix = z.infer<typeof SecretSuffix>;

export interface SecretsOptions {
  kube: Pick<Kubernetes, "call">;
  namespace: string;
  /** The chart's full name. */
  prefix: string;
  wanted: readonly SecretSuffix[];
  clock: Clock;
  logger: Logger;
}

type Data = Record<string, string>;

interface Content {
  type: "Opaque" | "kubernetes.io/tls";
  stringData: Data;
}

const Decoded = z.string().transform((base64) => Buffer.from(base64, "base64").toString());
const Secret = z.object({ data: z.record(z.string(), Decoded).default({}) });

/**
 * Makes each wanted Secret that is missing, and never changes one that exists. The Secrets have no owner, so they
 * outlast upgrades and uninstalls.
 *
 * Every write is a create, and certificates are signed only by the authority as it was stored. Callers that race, or
 * that follow one that died midway, therefore agree.
 */
export async function ensureSecrets(options: SecretsOptions): Promise<void> {
  for (const suffix of options.wanted) await ensure(suffix, options);
}

/** Gives what is stored, whoever made it. */
async function ensure(suffix: SecretSuffix, options: SecretsOptions): Promise<Data> {
  const { kube, namespace, prefix, logger } = options;
  const stored = await readSecret(`${prefix}-${suffix}`, options);
  if (stored) return stored;

  const metadata = { name: `${prefix}-${suffix}`, labels: { "app.kubernetes.io/name": "space" } };
  const content = await generate(suffix, options);
  try {
    const body = { apiVersion: "v1", kind: "Secret", metadata, ...content };
    await kube.call({ method: "POST", path: `/api/v1/namespaces/${namespace}/secrets`, body });
  } catch (error) {
    if (hasCode(error, "already_exists")) return ensure(suffix, options);
    throw error;
  }
  logger.info({ secret: metadata.name }, "made a Secret");
  return content.stringData;
}

export async function readSecret(
  name: string,
  { kube, namespace }: Pick<SecretsOptions, "kube" | "namespace">,
): Promise<Data | undefined> {
  const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
  return Secret.optional().parse(await kube.call({ method: "GET", path }).catch(ifNotFound))?.data;
}

/** A client that reads no Secret but those named, whatever else its account may. */
export function confinedTo(names: string[], kube: SecretsOptions["kube"]): SecretsOptions["kube"] {
  const refusal = new SpaceError("forbidden", "List it in the chart's encryption.secrets.");
  const isNamed = (path: string) =>
    names.includes(/^\/api\/v1\/namespaces\/[^/]+\/secrets\/(.+)$/.exec(path)?.[1] ?? "");
  return { call: (call) => (isNamed(call.path) ? kube.call(call) : Promise.reject(refusal)) };
}

async function generate(suffix: SecretSuffix, options: SecretsOptions): Promise<Content> {
  const hex = (bytes: number) => randomBytes(bytes).toString("hex");
  switch (suffix) {
    case "ca":
      return tlsContent(await createAuthority(options.clock));
    case "api-tls":
      return certificateFor("api", options);
    case "controller-tls":
      return certificateFor("controller", options);
    case "node-tls":
      return certificateFor("node", options);
    case "egress-ca":
      return tlsContent(await createEgressRoot(options.clock));
    case "signing-key":
      return { type: "Opaque", stringData: { key: generateSigningKey() } };
    case "api-key":
      return { type: "Opaque", stringData: { apiKey: generateApiKey() } };
    case "redis":
      return { type: "Opaque", stringData: { password: hex(32) } };
    case "s3":
      return { type: "Opaque", stringData: { accessKeyId: hex(10), secretAccessKey: hex(20) } };
    case "default-key":
      return { type: "Opaque", stringData: { key: generateKeyList() } };
  }
}

async function certificateFor(holder: Holder, options: SecretsOptions): Promise<Content> {
  const { prefix, clock } = options;
  const { "tls.crt": cert, "tls.key": key } = await ensure("ca", options);
  if (!cert || !key) {
    throw new SpaceError("setup_failed", `The Secret ${prefix}-ca lacks tls.crt or tls.key. Mend it, or delete it.`);
  }
  for (const peer of holder === "node" ? ["api-tls", "controller-tls"] : ["node-tls"]) {
    const trusted = await readSecret(`${prefix}-${peer}`, options);
    if (trusted && trusted["ca.crt"] !== cert) {
      const problem = `The Secret ${prefix}-${peer} does not trust the authority in ${prefix}-ca`;
      throw new SpaceError("setup_failed", `${problem}. Delete it so that it is made anew, then restart its pods.`);
    }
  }
  return tlsContent(await issueCertificate(holder, { cert, key }, clock), { "ca.crt": cert });
}

function tlsContent({ cert, key }: KeyPair, more: Data = {}): Content {
  return { type: "kubernetes.io/tls", stringData: { "tls.crt": cert, "tls.key": key, ...more } };
}
