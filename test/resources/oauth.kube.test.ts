import { afterAll, beforeAll, expect, test } from "vitest";
import { CredentialSpec } from "../../src/resources/credential.ts";
import { apiVersion } from "../../src/resources/kind.ts";
import { startCluster, type TestCluster } from "../support/kube.ts";

let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

const specOf = (oauth: object) => ({ hosts: ["mail.example.com"], oauth: { clientId: "id", ...oauth } });

async function dryRun(spec: object) {
  const manifest = JSON.stringify({ apiVersion, kind: "Credential", metadata: { name: "probe" }, spec });
  return JSON.parse(await cluster.kubectl(["create", "--dry-run=server", "-o", "json", "-f", "-"], manifest));
}

const url = "https://login.example.com:8443/oauth?tenant=1";

test.each([
  { provider: "google", scopes: ["https://example.com/mail.read"], parameters: { login_hint: "a@example.com" } },
  { issuer: "https://login.example.com/realms/a", clientAuthentication: "Post" },
  { authorizationUrl: url, tokenUrl: url },
])("kubectl and zod both accept the OAuth client %j", async (oauth) => {
  expect((await dryRun(specOf(oauth))).spec).toEqual(CredentialSpec.parse(specOf(oauth)));
});

test.each([
  [{}, "exactly one"],
  [{ provider: "github", issuer: "https://example.com" }, "exactly one"],
  [{ tokenUrl: url }, "exactly one"],
  [{ provider: "github", authorizationUrl: url }, "exactly one"],
  [{ issuer: "http://example.com" }, "https URL"],
  [{ issuer: url }, "no query"],
  [{ issuer: "https://me:pass@example.com" }, "https URL"],
  [{ issuer: "https://example.com:65536" }, "https URL"],
  [{ authorizationUrl: `${url}#part`, tokenUrl: url }, "https URL"],
  [{ provider: "google", scopes: ["a b"] }, "scopes"],
  [{ provider: "google", parameters: { redirect_uri: url } }, "cannot set"],
])("kubectl and zod both refuse the OAuth client %j", async (oauth, words) => {
  expect(CredentialSpec.safeParse(specOf(oauth)).error?.message).toContain(words);
  await expect(dryRun(specOf(oauth))).rejects.toThrow(words);
});
