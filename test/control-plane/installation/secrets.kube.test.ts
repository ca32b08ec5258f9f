import { X509Certificate } from "node:crypto";
import { pino } from "pino";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { ensureDefaultKey } from "../../../src/control-plane/installation/default-key.ts";
import {
  confinedTo,
  ensureSecrets,
  SecretSuffix,
  type SecretsOptions,
} from "../../../src/control-plane/installation/secrets.ts";
import { openKeys } from "../../../src/main/open-storage.ts";
import { readSettings } from "../../../src/main/settings.ts";
import { systemClock as clock } from "../../../src/resources/clock.ts";
import { SpaceError } from "../../../src/resources/errors.ts";
import type { BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { openDirectoryBlobs } from "../../../src/storage/blobs/directory.ts";
import { openKubernetes, type Call, type Kubernetes } from "../../../src/storage/kubernetes/client.ts";
import { installChart, kubeconfigOf } from "../../chart/accounts.ts";
import { startCluster, type TestCluster } from "../../support/kube.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { packageRoot } from "../../support/server.ts";

const logger = pino({ level: "silent" });
let cluster: TestCluster;
let kube: Kubernetes;

beforeAll(async () => {
  cluster = await startCluster();
  await installChart(cluster);
  kube = openKubernetes({ kubeconfig: await kubeconfigOf(cluster, "controller"), logger, clock });
});
beforeEach(async () => void (await remove(...SecretSuffix.options)));
afterAll(async () => {
  await kube?.close();
  await cluster?.stop();
});

const ensure = (options: Partial<SecretsOptions> = {}) =>
  ensureSecrets({ kube, namespace: "space", prefix: "space", wanted: SecretSuffix.options, clock, logger, ...options });

const remove = (...suffixes: string[]) =>
  cluster.kubectl(["-n=space", "delete", "secrets", "--ignore-not-found", ...suffixes.map((each) => `space-${each}`)]);

/** Each Secret's data in base64, by its suffix. */
async function stored(): Promise<Record<string, Record<string, string>>> {
  const list = await cluster.kubectl(["-n=space", "get", "secrets", "--selector=owner!=helm", "--output=json"]);
  const items: { metadata: { name: string }; data: Record<string, string> }[] = JSON.parse(list).items;
  return Object.fromEntries(items.map(({ metadata, data }) => [metadata.name.replace("space-", ""), data]));
}

async function expectWhole() {
  const secrets = await stored();
  const tls = ["ca.crt", "tls.crt", "tls.key"];
  expect(Object.fromEntries(Object.entries(secrets).map(([name, data]) => [name, Object.keys(data)]))).toEqual({
    ca: ["tls.crt", "tls.key"],
    "api-tls": tls,
    "controller-tls": tls,
    "node-tls": tls,
    "egress-ca": ["tls.crt", "tls.key"],
    "signing-key": ["key"],
    "default-key": ["key"],
    "api-key": ["apiKey"],
    redis: ["password"],
    s3: ["accessKeyId", "secretAccessKey"],
  });
  const certificate = (name: string) => new X509Certificate(Buffer.from(secrets[name]["tls.crt"], "base64"));
  for (const leaf of ["api-tls", "controller-tls", "node-tls"]) {
    expect(secrets[leaf]["ca.crt"]).toBe(secrets.ca["tls.crt"]);
    expect(certificate(leaf).verify(certificate("ca").publicKey)).toBe(true);
  }
  return secrets;
}

test("a second run changes nothing", async () => {
  await ensure();
  const first = await expectWhole();
  await ensure();
  expect(await stored()).toEqual(first);
});

test("controllers that race agree on one authority", async () => {
  await Promise.all(Array.from({ length: 8 }, () => ensure()));
  await expectWhole();
});

test.for([1, 2, 3])("a controller that dies after %i writes is carried on from", async (writes) => {
  let written = 0;
  const dyingDouble = {
    async call(call: Call) {
      const reply = await kube.call(call);
      if (call.method === "POST" && ++written === writes) throw new Error("died");
      return reply;
    },
  };
  await expect(ensure({ kube: dyingDouble })).rejects.toThrow("died");
  const begun = await stored();
  await ensure();
  expect(await expectWhole()).toMatchObject(begun);
});

test("it makes only what is wanted, and leaves a Secret that somebody else made", async () => {
  await cluster.kubectl(["-n=space", "create", "secret", "generic", "space-redis", "--from-literal=password=mine"]);
  await ensure({ wanted: ["redis", "api-key"] });
  expect(await stored()).toEqual({ redis: { password: btoa("mine") }, "api-key": { apiKey: expect.any(String) } });
});

test("it refuses to make a certificate that the other side would not trust, and says what to do", async () => {
  await ensure();
  await remove("ca", "api-tls");
  await expect(ensure()).rejects.toThrow("space-node-tls does not trust the authority in space-ca. Delete it");
  await remove("node-tls", "controller-tls");
  await ensure();
  await expectWhole();
});

test("a tenant's key can be only in a listed Secret, though the controller may read others", async () => {
  await ensure();
  const blobs = openDirectoryBlobs(await scratchFolder());
  const settings = readSettings({ SPACE_DEFAULT_KEY: '{"secret": {"name": "space-default-key"}}' }, packageRoot);
  const secrets = { kube: confinedTo(["space-default-key"], kube), namespace: "space" };
  const keys = await openKeys(settings, { blobs, clock, logger, secrets });
  await keys.ensure("acme", undefined);
  const unlisted = keys.ensure("other", { secret: { name: "space-signing-key", key: "key" } });
  await expect(unlisted).rejects.toThrow("encryption.secrets");
});

describe("the default key", () => {
  const { signal } = new AbortController();
  const ensureKey = (blobs: BlobStore) =>
    ensureDefaultKey({ kube, namespace: "space", prefix: "space", blobs, clock, logger, signal });

  test("is not made anew once it has wrapped a data key, so deleting it stays a revocation", async () => {
    const blobs = openDirectoryBlobs(await scratchFolder());
    await ensureKey(blobs);
    const settings = readSettings({ SPACE_DEFAULT_KEY: '{"secret": {"name": "space-default-key"}}' }, packageRoot);
    const keys = await openKeys(settings, { blobs, clock, logger, secrets: { kube, namespace: "space" } });
    await keys.ensure("acme", undefined);

    await remove("default-key");
    await ensureKey(blobs);
    expect(await stored()).toEqual({});
    await expect(keys.open("acme")).rejects.toMatchObject({ code: "key_revoked" });
  });

  test("is made only once the blob store answers, and needs no store when it exists", async () => {
    const blobs = openDirectoryBlobs(await scratchFolder());
    const failingDouble = vi.spyOn(blobs, "folders").mockRejectedValue(new SpaceError("unavailable", "Down."));
    const making = ensureKey(blobs);
    await expect.poll(() => failingDouble).toHaveBeenCalledTimes(2);
    expect(await stored()).toEqual({});

    failingDouble.mockResolvedValueOnce([]);
    await making;
    await ensureKey(blobs);
    expect(await stored()).toHaveProperty("default-key");
  });
});
