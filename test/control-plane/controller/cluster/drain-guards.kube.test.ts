import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { startCluster, type TestCluster } from "../../../support/kube.ts";
import { install } from "./installation.ts";

let cluster: TestCluster;
let h: Awaited<ReturnType<typeof install>>;

beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());
beforeEach(async () => void (h = await install(cluster)));

const path = (resource: string) => `/api/v1/namespaces/${h.namespace}/${resource}`;
const guards = () => h.list<{ metadata: { name: string; uid: string }; status: { phase: string } }>(path("pods"));
const addAccount = () => h.create(path("serviceaccounts"), { metadata: { name: "default" } });

/** Starts a controller that wants a guard on a node with the name of the test's namespace. */
async function wantGuard() {
  const template = { spec: { containers: [{ name: "guard", image: "space" }] } };
  await h.create(path("podtemplates"), { metadata: { name: "space-drain-guard" }, template });
  await h.create("/api/v1/nodes", { metadata: { name: h.namespace } });
  await h.addNode(h.namespace);
  h.startReplica("only");
}

async function warnings() {
  const fieldSelector = `involvedObject.name=${h.namespace},type=Warning,reason=DrainGuardFailed`;
  return (await h.list<{ message: string }>("/api/v1/events", { fieldSelector })).map(({ message }) => message);
}

test("a guard that Kubernetes refuses is warned of, with the reason, and made once it can be", async () => {
  await wantGuard();
  await expect.poll(warnings).toContainEqual(expect.stringMatching(/after 3 attempts.*"default" not found/));
  await addAccount();
  await expect.poll(guards).toHaveLength(1);
});

test("a guard that keeps failing is replaced ever more slowly, and warned of", async () => {
  await addAccount();
  const startMs = Date.now();
  await wantGuard();
  const failed = new Set<string>();
  const status = { phase: "Failed", reason: "OutOfpods", message: "The node is full." };
  async function rejectAsKubelet() {
    for (const { metadata } of (await guards()).filter((pod) => pod.status.phase !== "Failed")) {
      await h.kube.call({ method: "PATCH", path: path(`pods/${metadata.name}/status`), body: { status } });
      failed.add(metadata.uid);
    }
    return failed.size;
  }
  await expect.poll(rejectAsKubelet).toBe(4);
  expect(Date.now() - startMs).toBeGreaterThanOrEqual(1000 + 2000 + 4000);
  await expect.poll(warnings).toEqual([expect.stringMatching(/after 3 attempts.*stopped: The node is full\./)]);
});

test("a guard is replaced only once its successor would be admitted", async () => {
  await addAccount();
  await wantGuard();
  await expect.poll(guards).toHaveLength(1);
  const uids = async () => (await guards()).map(({ metadata }) => metadata.uid);
  const before = await uids();
  const body = { template: { spec: { serviceAccountName: "next" } } };
  await h.kube.call({ method: "PATCH", path: path("podtemplates/space-drain-guard"), body });
  await expect.poll(warnings).toContainEqual(expect.stringMatching(/keeps the one.*"next" not found/));
  expect(await uids()).toEqual(before);

  await h.create(path("serviceaccounts"), { metadata: { name: "next" } });
  await expect.poll(guards).toMatchObject([{ spec: { serviceAccountName: "next" } }]);
});

test("guards go when their template does", async () => {
  await addAccount();
  await wantGuard();
  await expect.poll(guards).toHaveLength(1);
  await h.kube.call({ method: "DELETE", path: path("podtemplates/space-drain-guard") });
  await expect.poll(guards).toEqual([]);
});
