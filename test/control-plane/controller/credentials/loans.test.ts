import { beforeEach, expect, test } from "vitest";
import { credentialLoanMs } from "../../../../src/protocol/loans.ts";
import { credentialKind } from "../../../../src/resources/credential.ts";
import { sandboxKind } from "../../../../src/resources/sandbox.ts";
import { namespace } from "../harness.ts";
import { eventually } from "../sessions/harness.ts";
import { nodeClockAheadMs } from "../sessions/node-double.ts";
import { hosts, startCredentials } from "./harness.ts";

let h: Awaited<ReturnType<typeof startCredentials>>;
beforeEach(async () => void (h = await startCredentials()));

test("a node gets its authority as it appears, and at once a loan that counts from its own clock", async () => {
  await h.addNode("two");
  await eventually(() => h.node.gatewayLoans.filter(({ node }) => node === "two").slice(0, 2)).toMatchObject([
    { authority: { cert: "of two" }, sinceMs: undefined },
    { authority: { cert: "of two" }, sinceMs: h.clock.now() + nodeClockAheadMs },
  ]);
});

test("a value is lent only for the sandboxes that name it, only to their node, and only while they live", async () => {
  await h.addSealed("a", "value-a", { env: "TOKEN", headers: ["Authorization"] });
  await h.addSealed("b", "value-b");
  const [first, second] = [await h.sandbox("first", ["a", "a"]), await h.sandbox("second", ["b"])];
  await h.isLent(second, "value-b");
  await eventually(() => h.loansOf(first)).toEqual([
    { name: "a", hosts, env: "TOKEN", headers: ["Authorization"], supply: { state: "ready", value: "value-a" } },
  ]);
  await h.addNode("two");
  await eventually(() => h.lastLoans("two")?.sinceMs).toBeDefined();
  expect(h.lastLoans("two")?.credentials).toEqual({});

  await h.change(sandboxKind, "first", ({ spec }) => (spec.credentials = ["b"]));
  await h.isLent(first, "value-b");
  await h.store.delete(sandboxKind, { namespace, name: "first" });
  const ending = (await h.store.get(sandboxKind, { namespace, name: "second" })) ?? expect.unreachable();
  await h.node.report(ending, { reason: "Completed", message: "" });
  await eventually(() => h.lastLoans()?.credentials).toEqual({});
});

test("rotation, disabling and deletion reach a running sandbox with no wait, and leave the value nowhere else", async () => {
  await h.addSealed("a", "dummy-old");
  const uid = await h.sandbox("user", ["a"]);
  await h.isLent(uid, "dummy-old");

  await h.rotate("a", "dummy-new");
  await h.settles("a", "Available");
  expect(h.loansOf(uid)).toMatchObject([{ supply: { value: "dummy-new" } }]);
  expect(JSON.stringify([await h.credential("a"), h.log])).not.toContain("dummy-");

  await h.change(credentialKind, "a", ({ spec }) => (spec.disabled = true));
  await h.settles("a", "Disabled");
  expect(h.loansOf(uid)).toMatchObject([{ supply: { state: "unavailable" } }]);
  await h.store.delete(credentialKind, { namespace, name: "a" });
  await eventually(() => h.loansOf(uid)).toMatchObject([{ hosts: [], supply: { state: "unavailable" } }]);
});

test.for(["the same leader", "a new leader"])(
  "%s reports a change only once the loan of a node that is cut off has lapsed (case 43)",
  async (leader) => {
    await h.addSealed("a", "old");
    await h.addSealed("unused", "old");
    const uid = await h.sandbox("user", ["a"]);
    await h.isLent(uid, "old");
    h.node.unreachable.add("one");
    if (leader === "a new leader") await h.whileStopped();
    await h.rotate("a", "new");
    await h.rotate("unused", "new");
    await h.settles("unused", "Available");

    await h.pass(credentialLoanMs - 1);
    expect((await h.credential("a")).status.observedGeneration).toBe(1);
    await h.pass(1);
    await h.settles("a", "Available");

    // Its last answer is too old to count from, so the first loan after its return is followed by another.
    h.node.unreachable.clear();
    await h.pass(5000);
    await eventually(() => h.lastLoans()?.sinceMs).toBe(h.clock.now() + nodeClockAheadMs);
    await h.isLent(uid, "new");
  },
);

test("a new leader withdraws nothing that it has yet to load, and that holds up no other loan", async () => {
  await h.addReferring("slow");
  await h.addSealed("quick", "value");
  const uid = await h.sandbox("user", ["slow", "quick"]);
  await h.isLent(uid, "from-secret", "value");

  h.secret.entry = "hangs";
  await h.whileStopped(() => Promise.resolve(h.node.gatewayLoans.splice(0)));
  await h.isLent(uid, "value");
  expect(h.lastLoans()?.awaited).toEqual({ [uid]: ["slow"] });
  expect(JSON.stringify(h.node.gatewayLoans)).not.toContain("unavailable");
  await h.pass(8000);
  await h.settles("slow", "SecretUnavailable");
});

test("an outage of the key service stops no credential, and a revocation stops all until the key is back", async () => {
  await h.addSealed("a", "value");
  await h.addReferring("b");
  const uid = await h.sandbox("user", ["a", "b"]);
  await h.isLent(uid, "value", "from-secret");

  h.keyService.isDown = true;
  for (let checks = 0; checks < 5; checks++) await h.checkKey();
  await h.pass(5000);
  expect(JSON.stringify(h.node.gatewayLoans)).not.toContain("unavailable");

  h.keyService.isDown = false;
  await h.storage.revoke();
  await h.checkKey();
  await h.isLent(uid, "unavailable", "unavailable");
  await h.settles("a", "KeyRevoked");
  await h.storage.giveBack();
  await h.checkKey();
  await h.isLent(uid, "value", "from-secret");
});

test("a sealed value whose hosts were edited is lent to nobody until that is undone", async () => {
  await h.addSealed("a", "value");
  const uid = await h.sandbox("user", ["a"]);
  await h.change(credentialKind, "a", ({ spec }) => spec.hosts.push("other.example.com"));
  expect((await h.settles("a", "SealBroken")).message).toContain("give the value again");
  await h.isLent(uid, "unavailable");
  await h.change(credentialKind, "a", ({ spec }) => spec.hosts.pop());
  await h.isLent(uid, "value");
});

test("however much its sandboxes name, a node's loans fit in one call", async () => {
  const names = Array.from({ length: 32 }, (_, index) => `large-${index}`);
  await Promise.all(names.map((name) => h.addSealed(name, "x".repeat(16_384))));
  await Promise.all(names.map((name) => h.settles(name, "Available")));
  await Promise.all(Array.from({ length: 33 }, (_, index) => h.sandbox(`user-${index}`, names)));

  const lent = () => Object.values(h.lastLoans()?.credentials ?? {}).flat();
  await eventually(() => lent().length).toBe(33 * 32);
  expect(JSON.stringify(h.lastLoans()).length).toBeLessThan(16 * 2 ** 20);
  expect(lent().at(0)?.supply.state).toBe("ready");
  expect(lent().at(-1)?.supply).toEqual({ state: "unavailable", message: expect.stringContaining("too much") });
});
