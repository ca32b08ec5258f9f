import { afterAll, beforeAll, expect, test } from "vitest";
import { apiVersion } from "../../src/resources/kind.ts";
import { startCluster, type TestCluster } from "../support/kube.ts";
import { badRules, goodRules, malformedRules } from "./network-cases.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

const manifest = (kind: string, allow: object[], name = "probe") =>
  JSON.stringify({ apiVersion, kind, metadata: { name }, spec: { network: { allow } } });
const dryRun = (manifests: string) =>
  cluster.kubectl(["create", "--dry-run=server", "-o", "json", "-f", "-"], manifests);

test.each(["Sandbox", "Session"])("kubectl accepts the rules that zod does, on a %s", async (kind) => {
  expect(JSON.parse(await dryRun(manifest(kind, goodRules))).spec.network.allow).toEqual(goodRules);
});

test("kubectl refuses the rules that zod does, in the same words", async () => {
  const cases = [...badRules, ...malformedRules];
  const manifests = cases.map(([rule]) => manifest("Sandbox", [rule])).join("\n");
  // kubectl carries on after a refusal, and reports each in turn.
  const refusals = (await dryRun(manifests).catch((error: Error) => error.message))
    .split(/^Error from server/m)
    .slice(1);
  expect(refusals).toEqual(cases.map(([, words]) => expect.stringContaining(words)));
});

test("the most rules, with the most paths, are within the API server's budget", async () => {
  const paths = Array.from({ length: 64 }, (_, index) => `/${index}/`.padEnd(64, "x"));
  const rules = Array.from({ length: 256 }, (_, index) => ({ host: `h${index}.a.test`, methods: ["GET"], paths }));
  const created = await cluster.kubectl(["create", "--dry-run=server", "-f", "-"], manifest("Sandbox", rules));
  expect(created).toContain("probe created");
});
