import { afterAll, beforeAll, expect, test } from "vitest";
import { apiVersion } from "../../src/resources/kind.ts";
import { Network } from "../../src/resources/network.ts";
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

test("both take the most rules and paths that there can be, and no path more", async () => {
  const paths = ["/a", "/b"].map((path) => path.padEnd(256, "x"));
  const most = Array.from({ length: 256 }, (_, index) => ({ host: `h${index}.a.test`, paths }));
  for (const allow of [most, []]) {
    expect(JSON.parse(await dryRun(manifest("Sandbox", allow))).spec.network).toEqual(Network.parse({ allow }));
  }
  const allow = most.with(0, { host: "a.test", paths: [...paths, "/c"] });
  expect(() => Network.parse({ allow })).toThrow("at most 512 paths");
  await expect(dryRun(manifest("Sandbox", allow))).rejects.toThrow("at most 512 paths");
});
