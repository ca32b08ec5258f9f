import { beforeEach, expect, test } from "vitest";
import { createSignIn } from "../../../../src/control-plane/sign-in/records.ts";
import { fingerprintOf, sealTokens } from "../../../../src/control-plane/sign-in/tokens.ts";
import { credentialKind } from "../../../../src/resources/credential.ts";
import { sandboxKind } from "../../../../src/resources/sandbox.ts";
import { namespace } from "../harness.ts";
import { eventually } from "../sessions/harness.ts";
import { startCredentials } from "./harness.ts";

let h: Awaited<ReturnType<typeof startCredentials>>;
beforeEach(async () => void (h = await startCredentials()));

const reasonOf = async (name: string) => (await h.store.get(sandboxKind, { namespace, name }))?.status.reason;
const allowing = (host: string) => ({ allow: [{ host }] });

test("a new sandbox or session waits for a credential, and one that has history resumes without it", async () => {
  const uid = await h.sandbox("plain", ["a"]);
  await h.create("work", { credentials: ["a"] });
  await eventually(() => reasonOf("plain")).toBe("CredentialNotFound");
  await h.reaches("work", { phase: "Pending", reason: "CredentialNotFound" });
  await h.addSealed("a", "value");
  await h.isLent(uid, "value");
  await h.vmOf("work");

  await h.pause("work");
  await h.store.delete(credentialKind, { namespace, name: "a" });
  await h.patch("work", { state: "Running" });
  await h.isLent((await h.vmOf("work")).sandbox.metadata.uid, "unavailable");
});

test("a credential that was made just before its sandbox is never reported missing", async () => {
  await h.whileStopped();
  const release = h.holdWatch(credentialKind);
  await h.addSealed("a", "value");
  const uid = await h.sandbox("user", ["a"]);
  await h.sandbox("later", []);
  await eventually(() => reasonOf("later")).toBe("Started");
  expect(await reasonOf("user")).toBeUndefined();
  release();
  await h.isLent(uid, "value");
});

test("a session's rules are on its sandbox before it reports them, even beside a pause that fails", async () => {
  await h.addSealed("a", "value");
  const { sandbox } = await h.run("work", "", { network: allowing("old.test"), credentials: ["a"] });
  h.node.faults.suspend = true;
  await h.patch("work", { state: "Paused", network: allowing("new.test"), credentials: undefined });
  await h.reaches("work", {});
  const { spec } = (await h.store.get(sandboxKind, sandbox.metadata)) ?? expect.unreachable();
  expect([spec.network, spec.credentials]).toEqual([allowing("new.test"), undefined]);
});

test("a rewind brings back no rule and no credential", async () => {
  await h.addSealed("a", "value");
  const { id } = await h.node.snapshot(await h.run("work", "", { network: allowing("old.test"), credentials: ["a"] }));
  await h.patch("work", { network: allowing("new.test"), credentials: [], restore: { requestId: "1", snapshot: id } });
  await h.reaches("work", { reason: "Started", restored: { requestId: "1" } });
  expect((await h.vmOf("work")).sandbox.spec).toMatchObject({ network: allowing("new.test"), credentials: [] });
});

test("a fork has its source's sign-in from its first loan if its creator says so, and otherwise never", async () => {
  const credential = await h.add("a", { oauth: { provider: "github", clientId: "id" } });
  const source = (await h.run("source", "", { credentials: ["a"] })).sandbox.metadata.uid;
  await h.isLent(source, "signIn");
  const tokens = await sealTokens(
    h.sealer,
    { tenant: namespace, fingerprint: fingerprintOf(credential) },
    { access: "token", refresh: undefined, issuedAtMs: h.clock.now(), expiresAtMs: h.clock.now() + 60_000 },
  );
  const holder = { kind: "Session", name: "source", uid: (await h.read("source")).metadata.uid } as const;
  await createSignIn(h.store, { credential, holder, tokens });
  await h.isLent(source, "token");

  async function suppliesOfFork(name: string, shareSignIns: boolean) {
    await h.create(name, { credentials: ["a"], from: { session: "source", shareSignIns } });
    const { uid } = (await h.vmOf(name)).sandbox.metadata;
    await eventually(() => h.loansOf(uid)).toHaveLength(1);
    return new Set(
      h.node.gatewayLoans.flatMap(({ credentials }) => credentials[uid] ?? []).map(({ supply }) => supply.state),
    );
  }
  expect(await suppliesOfFork("sharing", true)).toEqual(new Set(["ready"]));
  expect(await suppliesOfFork("apart", false)).toEqual(new Set(["signIn"]));

  // Its life counts from the node's last answer, as the loan's does.
  await h.pass(0);
  const { length } = h.node.gatewayLoans;
  await h.pass(5000);
  await eventually(() => h.node.gatewayLoans[length]?.credentials[source]).toMatchObject([
    { supply: { forMs: 60_000 } },
  ]);
});
