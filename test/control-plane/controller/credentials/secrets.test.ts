import { expect, test } from "vitest";
import { verdictOnSecret } from "../../../../src/control-plane/controller/credentials/verdict.ts";
import { openClientSecret } from "../../../../src/control-plane/credentials/client-secret.ts";
import { eventually } from "../sessions/harness.ts";
import { startCredentials } from "./harness.ts";

const oauth = { clientId: "id", issuer: "https://login.example.com" };
const found = (value: string | undefined, hosts = "*.example.com") => ({ state: "found", hosts, value }) as const;
const ref = { name: "token", key: "value" };

test.for([
  ["a.example.com, B.example.com", "Available"],
  ["other.test\n*.example.com", "Available"],
  ["a.example.com", "SecretNotShared"],
  ["example.com", "SecretNotShared"],
  ["", "SecretNotShared"],
])("the annotation %j makes a credential for two hosts %s", ([annotation, reason]) => {
  const spec = { hosts: ["a.example.com", "b.example.com"] };
  expect(verdictOnSecret(spec, ref, found("value", annotation)).reason).toBe(reason);
});

test("a client's secret must be shared with its provider, whatever the credential's hosts are", () => {
  const spec = { hosts: ["api.example.com"], oauth };
  expect(verdictOnSecret(spec, ref, found("value", "api.example.com")).reason).toBe("SecretNotShared");
  expect(verdictOnSecret(spec, ref, found("value", "login.example.com")).reason).toBe("Available");
});

test("final line breaks are dropped, and a value that no header can carry is refused without being shown", () => {
  const verdictOn = (value?: string) => verdictOnSecret({ hosts: ["a.example.com"] }, ref, found(value));
  expect(verdictOn("dummy \r\n\n")).toEqual({ reason: "Available", value: "dummy " });
  expect(verdictOn().reason).toBe("SecretNotFound");
  for (const value of ["\n", "dummy\nmore", "dummy\0", "dummy".repeat(4000)]) {
    expect(verdictOn(value).reason).toBe("InvalidValue");
    expect(JSON.stringify(verdictOn(value))).not.toContain("dummy");
  }
});

test("a Secret in use is followed within seconds, through an outage, with one read however many use it", async () => {
  const h = await startCredentials();
  await h.addReferring("a");
  const uid = await h.sandbox("first", ["a"]);
  await h.isLent(await h.sandbox("second", ["a"]), "from-secret");
  await h.settles("a", "Available");
  await h.pass(0);

  const { reads } = h.secret;
  h.secret.entry = "fails";
  for (let polls = 0; polls < 4; polls++) await h.pass(3000);
  expect(h.secret.reads - reads).toBe(4);
  expect(JSON.stringify(h.node.gatewayLoans)).not.toContain("unavailable");

  for (const [entry, supply] of [
    [found("rotated\n"), "rotated"],
    [found("rotated", "other.test"), "unavailable"],
    [found("again"), "again"],
    [{ state: "missing" }, "unavailable"],
  ] as const) {
    h.secret.entry = entry;
    await h.pass(3000);
    await h.isLent(uid, supply);
  }
});

test("a Secret that was withdrawn while nobody used it does not reach a new sandbox", async () => {
  const h = await startCredentials();
  await h.addReferring("a");
  await h.settles("a", "Available");
  await h.pass(0);
  h.secret.entry = { state: "missing" };
  await h.isLent(await h.sandbox("user", ["a"]), "unavailable");
  expect(JSON.stringify(h.node.gatewayLoans)).not.toContain("from-secret");
});

test("the API can open a client's secret for as long as its Secret is shared, and no node is lent it", async () => {
  const h = await startCredentials();
  const opened = async () => openClientSecret(h.sealer, await h.credential("a"));
  await h.addReferring("a", { oauth });
  await h.isLent(await h.sandbox("user", ["a"]), "signIn");
  await h.settles("a", "Available");
  expect(await opened()).toBe("from-secret");

  const before = await h.credential("a");
  await h.pass(3000);
  expect(await h.credential("a")).toEqual(before);
  h.secret.entry = found("rotated");
  await h.pass(3000);
  await eventually(opened).toBe("rotated");
  h.secret.entry = { state: "missing" };
  await h.pass(3000);
  await h.settles("a", "SecretNotFound");
  await expect(opened()).rejects.toThrow("not ready");
  expect(JSON.stringify([h.node.gatewayLoans, before, h.log])).not.toMatch(/from-secret|rotated/);
});

test("with no Kubernetes, a reference to a Secret says what to do instead", async () => {
  const h = await startCredentials({ secrets: undefined });
  await h.addReferring("a");
  expect((await h.settles("a", "SecretsUnsupported")).message).toContain("Give a value");
});
