import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../../src/resources/clock.ts";
import { apiVersion } from "../../../src/resources/kind.ts";
import { openKubernetes } from "../../../src/storage/kubernetes/client.ts";
import { startCluster, writeKubeconfig, type TestCluster } from "../../support/kube.ts";
import { describeKeyProvider } from "./conformance.ts";
import { keyListIn, scratchKeys, stateOf } from "./harness.ts";
import { badKeyRefs, goodKeyRefs } from "./key-refs.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

function connect(kubeconfig = cluster.kubeconfig) {
  const kube = openKubernetes({ kubeconfig, logger: pino({ level: "silent" }), clock: systemClock });
  onTestFinished(() => kube.close());
  return { secrets: { kube, namespace: "default" } };
}

async function newSecret() {
  const name = randomUUID();
  const write = (text: string) => {
    const data = { key: Buffer.from(text).toString("base64") };
    return cluster.kubectl(
      ["apply", "-f", "-"],
      JSON.stringify({ apiVersion: "v1", kind: "Secret", metadata: { name }, data }),
    );
  };
  const list = await keyListIn(write, () => cluster.kubectl(["delete", "secret", name]));
  return { ...list, ref: { secret: { name, key: "key" } }, options: connect() };
}

describeKeyProvider("a Secret", newSecret);

test("a Secret without the entry is revoked", async () => {
  const { ref, options } = await newSecret();
  const { keys } = await scratchKeys(options);
  expect(await stateOf(keys, { secret: { ...ref.secret, key: "constructor" } })).toBe("revoked");
});

test("a Secret that SPACE may not read is unavailable, even if it is gone", async () => {
  await cluster.kubectl(["create", "serviceaccount", "powerless"]);
  const token = (await cluster.kubectl(["create", "token", "powerless"])).trim();
  const kubeconfig = join(cluster.folder, "powerless");
  await writeKubeconfig(kubeconfig, { server: cluster.url, "certificate-authority": cluster.caFile }, token);
  const { keys } = await scratchKeys(connect(kubeconfig));
  expect(await stateOf(keys, { secret: { name: "absent", key: "key" } })).toBe("unavailable");
});

test("a Vault token's Secret that is gone is no revocation", async () => {
  const { keys } = await scratchKeys(connect());
  const tokenSecret = { name: "absent", key: "key" };
  expect(
    await keys.check("acme", { vault: { address: cluster.url, mount: "transit", key: "k", tokenSecret } }),
  ).toEqual({
    state: "unavailable",
    message: expect.stringContaining("Secret absent is missing"),
  });
});

function dryRun(encryption: unknown) {
  const manifest = JSON.stringify({ apiVersion, kind: "Tenant", metadata: { name: "acme" }, spec: { encryption } });
  return cluster.kubectl(["create", "--dry-run=server", "-o", "json", "-f", "-"], manifest);
}

test.each(goodKeyRefs)("kubectl takes the key %j", async (ref) => {
  expect(JSON.parse(await dryRun(ref)).spec.encryption).toMatchObject(ref);
});

test.each(badKeyRefs)("kubectl refuses the key %j", async (ref) => {
  await expect(dryRun(ref)).rejects.toThrow("spec.encryption");
});
