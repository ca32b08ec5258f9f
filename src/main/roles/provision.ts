import { z } from "zod";
import { ensureDefaultKey } from "../../control-plane/installation/default-key.ts";
import { openAuthorityIssuer } from "../../control-plane/installation/egress-authority.ts";
import { confinedTo, ensureSecrets, readSecret, SecretSuffix } from "../../control-plane/installation/secrets.ts";
import { parseSigningKey } from "../../control-plane/installation/signing-key.ts";
import { SpaceError } from "../../resources/errors.ts";
import { openKubernetes } from "../../storage/kubernetes/client.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import { openBlobs, openKeys } from "../open-storage.ts";
import { listOf } from "../variables.ts";
import type { RoleContext } from "./context.ts";
import { TlsSecret } from "./tls.ts";

const variables = {
  SPACE_GENERATE: listOf(SecretSuffix, "a Secret that SPACE makes").default([]),
  SPACE_TLS_SECRET: z.string(),
  SPACE_EGRESS_ROOT_SECRET: z.string(),
  SPACE_SIGNING_KEY_SECRET: z.string(),
  SPACE_REDIS_SECRET: z.string().optional(),
  SPACE_S3_SECRET: z.string().optional(),
  SPACE_KEY_SECRETS: listOf(z.string(), "a name").default([]),
};

const RootSecret = z
  .object({ "tls.crt": z.string(), "tls.key": z.string() })
  .transform((data) => ({ cert: data["tls.crt"], key: data["tls.key"] }));
const SigningSecret = z.object({ key: z.string() });
const RedisSecret = z.object({ password: z.string() });
const S3Secret = z.object({ accessKeyId: z.string(), secretAccessKey: z.string() });

/** Makes the Secrets, and opens what they give access to. Its pod can mount none of them, so it reads them by the API. */
export async function provision(context: RoleContext, store: ResourceStore) {
  const { settings, installation, read, logger, clock, teardown, leaving } = context;
  const set = read(variables);
  const kube = openKubernetes({ kubeconfig: settings.kubeconfig, logger, clock });
  teardown.add(() => kube.close());
  const secrets = { kube, namespace: installation.namespace, prefix: installation.release, clock, logger };

  async function load<Content>(name: string, schema: z.ZodType<Content>): Promise<Content> {
    const parsed = schema.safeParse((await readSecret(name, secrets)) ?? {});
    if (parsed.success) return parsed.data;
    const keys = parsed.error.issues.flatMap(({ path }) => path).join(", ");
    throw new SpaceError("setup_failed", `The Secret ${name} is missing, or lacks ${keys}. Create it, or mend it.`);
  }

  // The key comes last: it waits for the S3 server, which waits for its own Secret.
  await ensureSecrets({ ...secrets, wanted: set.SPACE_GENERATE.filter((suffix) => suffix !== "default-key") });
  const tls = await load(set.SPACE_TLS_SECRET, TlsSecret);
  const root = await load(set.SPACE_EGRESS_ROOT_SECRET, RootSecret);
  const authority = openAuthorityIssuer(root, clock, `The Secret ${set.SPACE_EGRESS_ROOT_SECRET}`);
  const signing = await load(set.SPACE_SIGNING_KEY_SECRET, SigningSecret);
  const signingKey = parseSigningKey(signing.key, `The Secret ${set.SPACE_SIGNING_KEY_SECRET}`);
  const redis = set.SPACE_REDIS_SECRET ? await load(set.SPACE_REDIS_SECRET, RedisSecret) : undefined;

  const credentials = set.SPACE_S3_SECRET ? await load(set.SPACE_S3_SECRET, S3Secret) : settings.s3?.credentials;
  const blobs = await openBlobs({ ...settings, s3: settings.s3 && { ...settings.s3, credentials } });
  teardown.add(() => blobs.close());
  if (set.SPACE_GENERATE.includes("default-key")) await ensureDefaultKey({ ...secrets, blobs, signal: leaving });
  // This account may read more, and a Tenant that named any Secret as its Vault token would have that sent to it.
  const keySecrets = { ...secrets, kube: confinedTo(set.SPACE_KEY_SECRETS, kube) };
  const keys = await openKeys(settings, { store, blobs, clock, logger, secrets: keySecrets });
  return { kube, tls, authority, signingKey, redisPassword: redis?.password, blobs, keys };
}
