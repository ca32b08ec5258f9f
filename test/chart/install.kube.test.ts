import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startCluster, type TestCluster } from "../support/kube.ts";
import { installChart } from "./accounts.ts";
import { render, type Manifest } from "./helm.ts";

let cluster: TestCluster;
let notes: string;
beforeAll(async () => {
  cluster = await startCluster();
  notes = await installChart(cluster);
});
afterAll(() => cluster?.stop());

function dryRun(...items: Manifest[]) {
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  return cluster.kubectl(["create", "--dry-run=server", "--validate=strict", "--filename=-"], list);
}

async function makeNamespace(name: string, level: string) {
  await cluster.kubectl(["create", "namespace", name]);
  await cluster.kubectl(["label", "namespace", name, `pod-security.kubernetes.io/enforce=${level}`]);
  await cluster.kubectl(["create", "serviceaccount", "default", `--namespace=${name}`]);
}

test.for(["123", "true", "a.b", "x".repeat(53)])("Kubernetes accepts all of a release named %s", async (release) => {
  const namespace = release.replace(".", "-");
  await makeNamespace(namespace, "privileged");
  const { all } = await render(
    {
      crds: { install: false },
      api: { service: { type: "NodePort", nodePort: 30080 }, disruptionBudget: { maxUnavailable: "50%" } },
      node: { updateStrategy: { type: "OnDelete" }, tolerations: [{ operator: "Exists" }] },
      ingress: { enabled: true, className: "web", host: "space.example.test", tlsSecret: "web" },
      networkPolicy: { apiFrom: [{ ipBlock: { cidr: "192.0.2.0/24" } }], metricsFrom: [{ podSelector: {} }] },
      serviceMonitor: { enabled: true },
    },
    { release, namespace },
  );
  const builtIn = all.filter(({ kind }) => kind !== "ServiceMonitor");
  expect((await dryRun(...builtIn)).trim().split("\n")).toHaveLength(builtIn.length);
});

test("every pod meets the restricted standard, once the supervisor and its volumes are taken out", async () => {
  await makeNamespace("restricted", "restricted");
  const podOf = (spec: Manifest) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { generateName: "probe-", namespace: "restricted" },
    spec: { ...spec, serviceAccountName: "default" },
  });
  const { pods, find } = await render();
  await expect(dryRun(podOf(find("DaemonSet", "node").spec.template.spec))).rejects.toThrow("violates PodSecurity");
  const rest = pods.map(({ spec }) => ({
    ...spec,
    containers: spec.containers.filter(({ name }: Manifest) => name !== "supervisor"),
    volumes: spec.volumes?.filter(({ hostPath }: Manifest) => !hostPath),
  }));
  expect((await dryRun(...rest.map(podOf))).trim().split("\n")).toHaveLength(8);
});

test("the notes give a manifest that Kubernetes accepts", async () => {
  const manifest = /<<EOF\n(.*?)\nEOF/s.exec(notes)?.[1];
  const outcome = await cluster.kubectl(["create", "--dry-run=server", "--filename=-"], manifest);
  expect(outcome).toContain("sandbox.space.dev/hello created");
});

describe.for([
  {
    role: "api",
    may: ["create sandboxes -n a", "delete tenants", "create sandboxapikeys", "watch sandboxnodes"],
    mayNot: ["update sandboxes --subresource=status -n a", "delete sandboxnodes", "create namespaces", "create pods"],
  },
  {
    role: "controller",
    may: [
      "update sandboxes --subresource=status -n a",
      "create pods",
      "get secrets/space-ca",
      "update leases/space-controller",
    ],
    mayNot: [
      "create pods -n a",
      "create secrets -n a",
      "update secrets/space-ca",
      "list sandboxapikeys",
      "patch nodes",
    ],
  },
  {
    role: "node",
    may: [
      "update sandboxes --subresource=status -n a",
      "get sandboxes -n a",
      "get sandboxtemplates -n a",
      "create sandboxnodes",
      "patch leases",
    ],
    mayNot: ["get secrets/space-node-tls", "create sandboxes -n a", "list sandboxapikeys", "list tenants", "list pods"],
  },
  {
    role: "uninstall",
    may: ["get sandboxes -n a", "delete sandboxes -n a", "delete daemonsets/space-node"],
    mayNot: ["delete deployments/other", "delete pods -n a", "create pods"],
  },
])("the $role account", ({ role, may, mayNot }) => {
  const never = ["list secrets", "watch secrets", "get secrets/other", "create clusterrolebindings"];

  test("can do its work and no more", async () => {
    const allowed: string[] = [];
    for (const action of [...may, ...mayNot, ...never]) {
      const question = ["auth", "can-i", `--as=system:serviceaccount:space:space-${role}`, "--namespace=space"];
      // kubectl fails when its answer is no.
      const answer = await cluster.kubectl([...question, ...action.split(" ")]).catch(() => "no");
      if (answer.trim() === "yes") allowed.push(action);
    }
    expect(allowed).toEqual(may);
  });
});
