// The real role, with the variables and the rights that the chart gives it. Its blobs are in a folder.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { apiVersion } from "../../src/resources/kind.ts";
import { installChart, kubeconfigOf } from "../chart/accounts.ts";
import { render } from "../chart/helm.ts";
import { cliWith } from "../support/cli.ts";
import { freePorts, startCluster, type TestCluster } from "../support/kube.ts";
import { scratchFolder } from "../support/scratch.ts";

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster();
  await installChart(cluster);
});
afterAll(() => cluster?.stop());

const apply = (manifest: object) => cluster.kubectl(["apply", "--filename=-"], JSON.stringify(manifest));

/** Nothing listens where it looks for Redis. */
async function startController(settings: NodeJS.ProcessEnv = {}) {
  const [redisPort] = await freePorts(1);
  const running = cliWith({
    ...(await render()).env("controller"),
    KUBECONFIG: await kubeconfigOf(cluster, "controller"),
    SPACE_HOME: await scratchFolder(),
    SPACE_POD_NAME: "test",
    SPACE_OPS_PORT: "0",
    SPACE_REDIS_URL: `redis://127.0.0.1:${redisPort}`,
    SPACE_S3_BUCKET: "",
    SPACE_S3_ENDPOINT: "",
    ...settings,
  }).start("role", "controller");
  onTestFinished(async () => void (running.child.kill("SIGKILL"), await running.done));
  return running;
}

test("it starts without Redis, and reads a Credential's Secret", async () => {
  await startController();
  const metadata = { name: "github", annotations: { "space.dev/hosts": "api.test" } };
  await apply({ apiVersion: "v1", kind: "Secret", metadata, stringData: { token: "dummy" } });
  const spec = { hosts: ["api.test"], secretRef: { name: "github", key: "token" } };
  await apply({ apiVersion, kind: "Credential", metadata: { name: "github" }, spec });
  const waited = await cluster.kubectl(["wait", "credentials/github", "--for=condition=Ready", "--timeout=60s"]);
  expect(waited).toContain("condition met");
});

test.for<[NodeJS.ProcessEnv, RegExp]>([
  [{ SPACE_EGRESS_ROOT_SECRET: "space-ca" }, /Secret space-ca cannot be the gateway's authority.*no intermediate/],
  [{ SPACE_NODE_LOST_SECONDS: "30" }, /SPACE_NODE_LOST_SECONDS: Give at least 35/],
  [{ SPACE_EGRESS_CA: "/dev/null" }, /SPACE_EGRESS_CA names \/dev\/null.*no certificate/],
])("with %j it does not start, and says why", async ([settings, reason]) => {
  const { done } = await startController(settings);
  expect(await done).toMatchObject({ code: 125, stderr: expect.stringMatching(reason) });
});
