import { beforeEach, expect, test } from "vitest";
import { sandboxKind, SandboxSpec } from "../../../../src/resources/sandbox.ts";
import { namespace } from "../harness.ts";
import { eventually, startSessions, type Harness } from "./harness.ts";

let h: Harness;
beforeEach(async () => void (h = await startSessions()));

const createSandbox = (name: string) =>
  h.store.create(sandboxKind, { metadata: { namespace, name }, spec: SandboxSpec.parse({}) });
const reasonOf = async (name: string) => (await h.store.get(sandboxKind, { namespace, name }))?.status.reason;
const keyCondition = async () =>
  (await h.tenant())?.status.conditions.find(({ type }) => type === "KeyAvailable")?.reason;
const lent = async () => ({
  keys: { [namespace]: (await h.storage.keys.open(namespace)).toString("base64") },
  revoked: [],
});

test("a key is lent only to a node that has a session of its tenant's, whatever another node does", async () => {
  await h.run("a", "");
  h.node.unreachable.add("deaf");
  await h.addNode("deaf");
  await h.addNode("two");
  await eventually(() => Object.fromEntries(h.node.loans)).toEqual({
    one: await lent(),
    two: { keys: {}, revoked: [] },
  });

  await h.whileStopped(() => Promise.resolve(h.node.loans.clear()));
  await eventually(() => h.node.loans.get("one")).toEqual(await lent());
  await h.pause("a");
  h.clock.advance(5000);
  await eventually(() => h.node.loans.get("one")?.keys).toEqual({});
});

test("revocation stops every start, fork and rewind but no deletion, and the key's return brings all back (case 47)", async () => {
  await h.setTenant({});
  const vm = await h.run("a", "hello");
  await h.run("doomed", "");
  await h.storage.revoke();
  await h.checkKey();
  await eventually(() => h.node.loans.get("one")).toEqual({ keys: {}, revoked: [namespace] });
  await eventually(keyCondition).toBe("KeyRevoked");
  expect(await h.metrics.metrics()).toContain('space_tenant_keys{state="revoked"} 1');

  await h.node.end(vm, "Sealed");
  await h.patch("a", { restore: { diskOnly: true, requestId: "1" } });
  await h.reaches("a", { reason: "KeyRevoked", restored: { failure: { code: "key_revoked" } } });
  await h.create("fork", { from: { session: "a" } });
  await h.reaches("fork", { reason: "KeyRevoked" });
  await createSandbox("plain");
  await eventually(() => reasonOf("plain")).toBe("KeyRevoked");
  await h.remove("doomed");
  await eventually(() => h.get("doomed")).toBeUndefined();

  h.keyService.isDown = true;
  await h.checkKey();
  expect(await h.metrics.metrics()).toContain('space_tenant_keys{state="revoked"} 1');

  h.keyService.isDown = false;
  await h.storage.giveBack();
  await h.checkKey();
  for (const name of ["a", "fork"]) expect((await h.vmOf(name)).memory).toBe("hello");
  await eventually(() => reasonOf("plain")).toBe("Started");
  await eventually(keyCondition).toBe("Available");
});

test("an outage blocks new starts only after 60 s, and stops nothing (case 47)", async () => {
  await h.run("a", "");
  h.keyService.isDown = true;
  for (let check = 0; check < 3; check++) await h.checkKey();
  await h.run("early", "");
  await h.checkKey();
  await h.create("late");
  await h.reaches("late", { reason: "KeyUnavailable" });
  await h.reaches("a", { reason: "Started", run: 1 });
  expect(h.node.loans.get("one")).toEqual(await lent());

  h.keyService.isDown = false;
  await h.checkKey();
  await h.reaches("late", { reason: "Started" });
});

test("a Tenant's status remembers the keys that it has named", async () => {
  const [first, second] = [{ file: { path: "/missing/1" } }, { file: { path: "/missing/2" } }];
  const namedKeys = async () => (await h.tenant())?.status.namedKeys;
  await h.setTenant({ encryption: first });
  await eventually(namedKeys).toEqual([first]);
  await h.setTenant({ encryption: second });
  await eventually(namedKeys).toEqual([second, first]);
});

test("a key that has never answered blocks at once", async () => {
  h.keyService.isDown = true;
  await createSandbox("plain");
  await eventually(() => reasonOf("plain")).toBe("KeyUnavailable");
});
