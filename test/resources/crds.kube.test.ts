import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { apiKeyKind } from "../../src/resources/api-key.ts";
import { apiVersion, Name, type Kind } from "../../src/resources/kind.ts";
import { sandboxKind } from "../../src/resources/sandbox.ts";
import { sessionKind } from "../../src/resources/session.ts";
import { templateKind } from "../../src/resources/template.ts";
import { tenantKind } from "../../src/resources/tenant.ts";
import { startCluster, type TestCluster } from "../support/kube.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

async function dryRun({ kind }: Kind, spec: unknown, name = "probe") {
  const manifest = JSON.stringify({ apiVersion, kind, metadata: { name }, spec });
  return JSON.parse(await cluster.kubectl(["create", "--dry-run=server", "-o", "json", "-f", "-"], manifest));
}

const good: [Kind, unknown][] = [
  [tenantKind, undefined],
  [tenantKind, { quotas: { sandboxes: 0, memory: "1.5Gi", storedBytes: 0 }, requestsPerSecond: 0 }],
  [sandboxKind, undefined],
  [sandboxKind, {}],
  [sandboxKind, { resources: { cpu: 2, memory: "1.5Gi", disk: 4294967296 } }],
  [sandboxKind, { resources: { cpu: "500m", memory: "512M" } }],
  [sandboxKind, { resources: { cpu: "0.5" } }],
  [sandboxKind, { resources: { cpu: "1", memory: "1G" } }],
  [sandboxKind, { env: { _a: "", "A.b-1": "two\nlines", ["N".repeat(255)]: "ñ" } }],
  [sandboxKind, { command: ["sh", ""], captureOutput: true, ttlSeconds: 0 }],
  [sandboxKind, { template: "a-1", isolation: "Hardware", engine: "firecracker" }],
  [sessionKind, undefined],
  [sessionKind, { snapshots: { intervalSeconds: 0 }, state: "Paused", onExpiry: "Delete" }],
  [sessionKind, { from: { session: "a", at: "2030-01-01T10:00:00.5+02:00" } }],
  [sessionKind, { restore: { snapshot: "a-1", diskOnly: true, requestId: "1" } }],
  [templateKind, undefined],
  [templateKind, { user: "1000:staff", workdir: "/srv/a b", warmPool: 64 }],
  [apiKeyKind, { tenant: "default", scope: "read", sha256: "0".repeat(64) }],
];

const bad: [Kind, field: string, unknown][] = [
  [tenantKind, "quotas.cpu", { quotas: { cpu: -1 } }],
  [tenantKind, "quotas.memory", { quotas: { memory: "2GB" } }],
  [tenantKind, "gpus", { quotas: { gpus: 1 } }],
  [sandboxKind, "image", { image: "debian" }],
  [sandboxKind, "gpu", { resources: { gpu: 1 } }],
  [sandboxKind, "template", { template: "Not_A_Label" }],
  [sandboxKind, "resources.cpu", { resources: { cpu: 0 } }],
  [sandboxKind, "resources.cpu", { resources: { cpu: 0.5 } }],
  [sandboxKind, "resources.cpu", { resources: { cpu: "1Gi" } }],
  [sandboxKind, "resources.cpu", { resources: { cpu: true } }],
  [sandboxKind, "resources.memory", { resources: { memory: "512MB" } }],
  [sandboxKind, "resources.memory", { resources: { memory: "0Mi" } }],
  [sandboxKind, "resources.memory", { resources: { memory: 1024 } }],
  [sandboxKind, "resources.disk", { resources: { disk: -1 } }],
  [sandboxKind, "resources.disk", { resources: { disk: 2 ** 60 } }],
  [sandboxKind, "isolation", { isolation: "hardware" }],
  [sandboxKind, "engine", { engine: "docker" }],
  [sandboxKind, "env", { env: { "1A": "x" } }],
  [sandboxKind, "env", { env: { "A=B": "x" } }],
  [sandboxKind, "env", { env: { "A\n": "x" } }],
  [sandboxKind, "env", { env: { ["N".repeat(256)]: "x" } }],
  [sandboxKind, "env", { env: { A: 1 } }],
  [sandboxKind, "env", { env: { A: "a\0b" } }],
  [sandboxKind, "command", { command: [] }],
  [sandboxKind, "command", { command: "true" }],
  [sandboxKind, "command", { command: ["a\0b"] }],
  [sandboxKind, "ttlSeconds", { ttlSeconds: -1 }],
  [sandboxKind, "ttlSeconds", { ttlSeconds: 1.5 }],
  [sandboxKind, "ttlSeconds", { ttlSeconds: 2 ** 31 }],
  [sessionKind, "command", { command: ["true"] }],
  [sessionKind, "snapshots.retentionSeconds", { snapshots: { retentionSeconds: -1 } }],
  [sessionKind, "not both", { from: { session: "a", snapshot: "b", at: "2030-01-01T10:00:00Z" } }],
  [sessionKind, "not both", { restore: { requestId: "1", snapshot: "b", at: "2030-01-01T10:00:00Z" } }],
  [sessionKind, "restore.requestId", { restore: { snapshot: "b" } }],
  [sessionKind, "from.at", { from: { session: "a", at: "2030-01-01" } }],
  [sessionKind, "from.at", { from: { session: "a", at: "2030-01-01T10:00Z" } }],
  [sessionKind, "from.at", { from: { session: "a", at: "2030-01-01t10:00:00z" } }],
  [sessionKind, "from.at", { from: { session: "a", at: "2030-01-01T10:00:00+99:00" } }],
  [templateKind, "workdir", { workdir: "srv" }],
  [templateKind, "workdir", { workdir: "/a\0b" }],
  [templateKind, "user", { user: "a b" }],
  [templateKind, "warmPool", { warmPool: 65 }],
  [apiKeyKind, "spec", undefined],
];

const title = ({ kind }: Kind, spec: unknown) => `${kind} ${JSON.stringify(spec)?.slice(0, 80) ?? "with no spec"}`;

describe("kubectl and zod both accept, with the same defaults,", () => {
  for (const [kind, spec] of good) {
    test(title(kind, spec), async () => {
      expect((await dryRun(kind, spec)).spec).toEqual(kind.spec.parse(spec ?? {}));
    });
  }
});

describe("kubectl and zod both refuse", () => {
  for (const [kind, field, spec] of bad) {
    test(title(kind, spec), async () => {
      expect(kind.spec.safeParse(spec ?? {}).success).toBe(false);
      await expect(dryRun(kind, spec)).rejects.toThrow(field);
    });
  }

  test.each(["a.b", "a".repeat(64)])("the name %s", async (name) => {
    expect(Name.safeParse(name).success).toBe(false);
    await expect(dryRun(sandboxKind, {}, name)).rejects.toThrow("metadata.name");
  });
});

test("a session's origin and a sandbox's binding cannot change, but the rest of each can", async () => {
  const apply = ({ kind }: Kind, spec: object) =>
    cluster.kubectl(["apply", "-f", "-"], JSON.stringify({ apiVersion, kind, metadata: { name: "z" }, spec }));
  const from = { session: "a", at: "2030-01-01T10:00:00Z" };
  await apply(sessionKind, { from });
  await apply(sessionKind, { from, state: "Paused", restore: { requestId: "1" } });
  await expect(apply(sessionKind, {})).rejects.toThrow("spec.from");

  const session = { name: "a", uid: "u", run: 1, intervalSeconds: 0, idleSeconds: 0 };
  await apply(sandboxKind, { session });
  await apply(sandboxKind, { session: { ...session, suspend: { requestId: "1", cause: "Pause" } } });
  await expect(apply(sandboxKind, { session: { ...session, run: 2 } })).rejects.toThrow("spec.session.run");
  await expect(apply(sandboxKind, {})).rejects.toThrow("spec.session.uid");
});

test("the examples apply, and show with their columns in the category `space`", async () => {
  await cluster.kubectl(["apply", "-f", "examples"]);
  const table = await cluster.kubectl(["get", "space"]);
  expect(table).toMatch(/NAME +PHASE +REASON +EXIT +ISOLATION +NODE +AGE\nsandbox.space.dev\/hello +Pending/);
  expect(table).toMatch(/sandboxtemplate.space.dev\/analysis +1 /);
  expect(table).toMatch(/session.space.dev\/refactor +Pending/);
  expect(table).toMatch(/credential.space.dev\/github /);
});
