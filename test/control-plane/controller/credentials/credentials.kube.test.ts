import { afterAll, beforeAll, expect, test } from "vitest";
import { openSecretReader } from "../../../../src/control-plane/credentials/secret-reader.ts";
import type { GatewayLoans } from "../../../../src/protocol/loans.ts";
import { credentialKind, CredentialSpec, hostsAnnotation } from "../../../../src/resources/credential.ts";
import { apiVersion } from "../../../../src/resources/kind.ts";
import { sandboxKind, SandboxSpec } from "../../../../src/resources/sandbox.ts";
import { startCluster, type TestCluster } from "../../../support/kube.ts";
import { withoutSessions } from "../../../support/without-sessions.ts";
import { install } from "../cluster/installation.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

const hosts = ["api.example.com"];
const secretRef = { name: "token", key: "value" };
const oauth = { provider: "github", clientId: "id" };

test("a running sandbox follows a Secret's value, annotation and deletion, and nothing stored shows it", async () => {
  const h = await install(cluster);
  const { namespace } = h;
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  const patch = (body: object) => h.kube.call({ method: "PATCH", path: `${secrets}/token`, body });
  const share = (value: string | null) => patch({ metadata: { annotations: { [hostsAnnotation]: value } } });
  await h.create(secrets, { metadata: { name: "token" }, stringData: { value: "dummy-first\n" } });
  // One of the same name in another namespace, which is shared, must count for nothing.
  await h.create("/api/v1/namespaces/default/secrets", {
    metadata: { name: "token", annotations: { [hostsAnnotation]: "*" } },
    stringData: { value: "dummy-foreign" },
  });

  let lent: GatewayLoans | undefined;
  const { nodes } = withoutSessions();
  h.startReplica("only", {
    secrets: openSecretReader(h.kube),
    nodes: (name) => ({
      ...nodes(name),
      lend({ gateway }) {
        lent = gateway;
        return Promise.resolve({ nowMs: Date.now() });
      },
    }),
  });
  await h.addNode("one");
  const key = { namespace, name: "a" };
  await h.store.create(credentialKind, { metadata: key, spec: { hosts, secretRef } });
  const { metadata } = await h.store.create(sandboxKind, {
    metadata: key,
    spec: SandboxSpec.parse({ credentials: ["a"] }),
  });

  const seen = async () => [
    (await h.store.get(credentialKind, key))?.status.reason,
    lent?.credentials[metadata.uid]?.map(({ supply }) => (supply.state === "ready" ? supply.value : supply.state))[0],
  ];
  const becomes = (...wanted: string[]) => expect.poll(seen, { timeout: 20_000 }).toEqual(wanted);
  await becomes("SecretNotShared", "unavailable");
  await share("*.example.com");
  await becomes("Available", "dummy-first");
  await patch({ stringData: { value: "dummy-second" } });
  await becomes("Available", "dummy-second");
  await h.kube.call({ method: "DELETE", path: `${secrets}/token` });
  await becomes("SecretNotFound", "unavailable");

  const stored = async () => JSON.stringify(await h.list(`/api/v1/namespaces/${namespace}/events`));
  await expect.poll(stored).toContain("SecretNotFound");
  expect((await stored()) + JSON.stringify(await h.store.get(credentialKind, key))).not.toContain("dummy-");
});

test("zod and the CRD accept and refuse the same specs", async () => {
  const h = await install(cluster);
  const good = [{ secretRef }, { sealed: "v1.AAAA" }, { oauth }, { oauth, secretRef, env: "A_1", headers: ["X-Key"] }];
  const bad = [
    {},
    { secretRef, sealed: "v1.AAAA" },
    { sealed: "a plain value" },
    ...[[], ["*"], ["https://example.com"], ["203.0.113.7"]].map((hosts) => ({ secretRef, hosts })),
    ...["1A", "A=B", ""].map((env) => ({ secretRef, env })),
    { secretRef, headers: ["Authorization: Bearer"] },
    { secretRef: { name: "../other", key: "value" } },
    { secretRef: { name: "token", key: "" } },
  ];
  for (const fields of [...good, ...bad]) {
    const spec = { hosts, ...fields };
    const body = { apiVersion, kind: "Credential", metadata: { name: "tried" }, spec };
    const path = `/apis/${apiVersion}/namespaces/${h.namespace}/credentials`;
    const byCrd = await h.kube
      .call({ method: "POST", path, query: { dryRun: "All" }, body })
      .then(Boolean, () => false);
    const isGood = good.some((each) => each === fields);
    expect({ spec, byCrd, byZod: CredentialSpec.safeParse(spec).success }).toEqual({
      spec,
      byCrd: isGood,
      byZod: isGood,
    });
  }
});
