import { randomUUID } from "node:crypto";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { apiVersion, type Resource } from "../../../src/resources/kind.ts";
import { nodeKind } from "../../../src/resources/node.ts";
import { sandboxKind, SandboxSpec, transition, type Sandbox } from "../../../src/resources/sandbox.ts";
import { templateKind, TemplateSpec } from "../../../src/resources/template.ts";
import type { NewResource, ResourceStore } from "../../../src/storage/store/store.ts";

export interface Subject {
  store: ResourceStore;
  createNamespace(name: string): Promise<unknown>;
}

/** What every `ResourceStore` must do. Tests share one store, and each has a namespace of its own. */
export function storeConformance(subject: () => Subject): void {
  let store: ResourceStore;
  let namespace: string;

  async function newNamespace() {
    const name = `test-${randomUUID()}`;
    await subject().createNamespace(name);
    return name;
  }

  beforeEach(async () => {
    store = subject().store;
    namespace = await newNamespace();
  });

  const create = (name: string, metadata: Partial<NewResource<unknown>["metadata"]> = {}, spec = {}) =>
    store.create(sandboxKind, { metadata: { name, namespace, ...metadata }, spec: SandboxSpec.parse(spec) });
  const get = (name: string) => store.get(sandboxKind, { namespace, name });
  const read = async (name: string) => (await get(name)) ?? expect.unreachable(`${name} is gone`);
  const withSpec = (sandbox: Sandbox, spec: Partial<SandboxSpec>) => ({
    ...sandbox,
    spec: { ...sandbox.spec, ...spec },
  });
  const withMetadata = (sandbox: Sandbox, metadata: object) => ({
    ...sandbox,
    metadata: { ...sandbox.metadata, ...metadata },
  });
  const started = (sandbox: Sandbox) => transition(sandbox, { reason: "Started", message: "Up." }, 0);
  const names = ({ items }: { items: Resource[] }) => items.map(({ metadata }) => metadata.name);
  const failsWith = (promise: Promise<unknown>, code: string) => expect(promise).rejects.toMatchObject({ code });

  describe("create and get", () => {
    test("a new object gets an identity and its first status, and reads back the same", async () => {
      const sandbox = await create("a", { labels: { team: "red" } }, { env: { A: "ñ\n'\"" } });
      expect(sandbox).toEqual({
        apiVersion,
        kind: "Sandbox",
        metadata: {
          name: "a",
          namespace,
          labels: { team: "red" },
          uid: expect.any(String),
          resourceVersion: expect.any(String),
          generation: 1,
          creationTimestamp: expect.stringMatching(/:\d\dZ$/),
        },
        spec: { template: "base", captureOutput: false, ttlSeconds: 3600, env: { A: "ñ\n'\"" } },
        status: { phase: "Pending", conditions: [] },
      });
      expect(await get("a")).toEqual(sandbox);
    });

    test("of racing creates of one name, exactly one wins", async () => {
      const results = await Promise.allSettled([create("a"), create("a"), create("a")]);
      const codes = results.map((result) => (result.status === "fulfilled" ? "created" : result.reason.code));
      expect(codes.sort()).toEqual(["already_exists", "already_exists", "created"]);
    });

    test("a name belongs to one kind in one namespace", async () => {
      await create("a");
      expect(await store.get(templateKind, { namespace, name: "a" })).toBeUndefined();
      expect(await store.get(sandboxKind, { namespace: await newNamespace(), name: "a" })).toBeUndefined();
    });

    test("a name that cannot exist is not found", async () => {
      await create("a");
      for (const name of ["", "..", "a/status", "a?x", "A"]) expect(await get(name)).toBeUndefined();
    });

    test("an invalid name or spec is refused with its field", async () => {
      const refusal = (field: string) => ({ code: "invalid_request", fields: [{ field }] });
      await expect(create("a.b")).rejects.toMatchObject(refusal("metadata.name"));
      const spec = { ...SandboxSpec.parse({}), ttlSeconds: -1 };
      await expect(store.create(sandboxKind, { metadata: { namespace, name: "a" }, spec })).rejects.toMatchObject(
        refusal("spec.ttlSeconds"),
      );
    });

    test("a cluster-wide object has no namespace", async () => {
      const node = await store.create(nodeKind, { metadata: { name: namespace }, spec: {} });
      expect(node.metadata).not.toHaveProperty("namespace");
      expect(await store.get(nodeKind, { name: namespace })).toEqual(node);
    });
  });

  describe("update", () => {
    test("the generation rises with the spec alone, and the resourceVersion with every write", async () => {
      const first = await create("a");
      const second = await store.update(sandboxKind, withMetadata(first, { labels: { a: "b" } }));
      const third = await store.updateStatus(sandboxKind, started(second));
      const fourth = await store.update(sandboxKind, withSpec(third, { ttlSeconds: 5 }));
      const all = [first, second, third, fourth].map(({ metadata }) => metadata);
      expect(all.map(({ generation }) => generation)).toEqual([1, 1, 1, 2]);
      expect(new Set(all.map(({ resourceVersion }) => resourceVersion)).size).toBe(4);
    });

    test("update leaves status alone, and updateStatus all the rest", async () => {
      const first = await store.update(sandboxKind, started(withSpec(await create("a"), { ttlSeconds: 5 })));
      expect(first).toMatchObject({ spec: { ttlSeconds: 5 }, status: { phase: "Pending" } });
      const wanted = withMetadata(withSpec(first, { ttlSeconds: 9 }), { labels: { a: "b" } });
      const second = await store.updateStatus(sandboxKind, started(wanted));
      expect(second).toMatchObject({ spec: { ttlSeconds: 5 }, status: { phase: "Running" } });
      expect(second.metadata.labels).toBeUndefined();
    });

    test("a write that changes nothing bumps nothing", async () => {
      const sandbox = await store.updateStatus(
        sandboxKind,
        started(await create("a", {}, { env: { A: "1", B: "2" } })),
      );
      const respelt = withMetadata(withSpec(sandbox, { engine: undefined, env: { B: "2", A: "1" } }), {
        finalizers: [],
      });
      expect(await store.update(sandboxKind, respelt)).toEqual(sandbox);
      expect(await store.updateStatus(sandboxKind, sandbox)).toEqual(sandbox);
    });

    test("a write from a stale read conflicts", async () => {
      const stale = await create("a");
      await store.update(sandboxKind, withSpec(stale, { ttlSeconds: 5 }));
      await failsWith(store.update(sandboxKind, withSpec(stale, { ttlSeconds: 6 })), "conflict");
      await failsWith(store.updateStatus(sandboxKind, started(stale)), "conflict");
    });

    test("a write neither revives a deleted object nor lands on its successor", async () => {
      const old = await create("a");
      await store.delete(sandboxKind, old.metadata);
      await failsWith(store.update(sandboxKind, old), "not_found");
      await failsWith(store.updateStatus(sandboxKind, old), "not_found");
      await create("a");
      await failsWith(store.updateStatus(sandboxKind, started(old)), "conflict");
    });

    test.each([
      ["changed", "command", { command: ["false"] }],
      ["changed within", "resources", { resources: { cpu: "2" } }],
      ["removed", "command", { command: undefined }],
      ["added", "env", { env: { A: "1" } }],
    ])("an immutable field cannot be %s", async (_how, field, change) => {
      const sandbox = await create("a", {}, { command: ["true"], resources: { cpu: 1 } });
      await expect(store.update(sandboxKind, withSpec(sandbox, change))).rejects.toMatchObject({
        code: "invalid_request",
        fields: [{ field: `spec.${field}` }],
      });
    });
  });

  describe("delete", () => {
    test("it honours preconditions, and then the object is gone", async () => {
      const stale = await create("a");
      const { metadata } = await store.update(sandboxKind, withSpec(stale, { ttlSeconds: 5 }));
      await failsWith(
        store.delete(sandboxKind, metadata, { resourceVersion: stale.metadata.resourceVersion }),
        "conflict",
      );
      await failsWith(store.delete(sandboxKind, metadata, { uid: randomUUID() }), "conflict");
      await store.delete(sandboxKind, metadata, metadata);
      expect(await get("a")).toBeUndefined();
      await failsWith(store.delete(sandboxKind, metadata), "not_found");
    });

    test("finalizers hold an object until the last is lifted, and none can be added meanwhile", async () => {
      const { metadata } = await create("a", { finalizers: ["a.test/one", "a.test/two"] });
      await store.delete(sandboxKind, metadata);
      const held = await read("a");
      expect(held.metadata).toMatchObject({ deletionTimestamp: expect.any(String), generation: 2 });
      await store.delete(sandboxKind, metadata);
      expect(await get("a")).toEqual(held);

      await failsWith(store.update(sandboxKind, withMetadata(held, { finalizers: ["a.test/new"] })), "invalid_request");
      await store.update(sandboxKind, withMetadata(held, { finalizers: ["a.test/two"] }));
      await store.update(sandboxKind, withMetadata(await read("a"), { finalizers: [] }));
      expect(await get("a")).toBeUndefined();
    });

    test("an object goes with its last owner, unless a finalizer holds it", async () => {
      const ref = ({ kind, metadata: { name, uid } }: Resource) => ({ apiVersion, kind, name, uid });
      const template = (name: string) =>
        store.create(templateKind, { metadata: { namespace, name }, spec: TemplateSpec.parse({}) });
      const [owner, other] = [await template("owner"), await template("other")];
      const child = await create("child", { ownerReferences: [ref(owner)] });
      await create("grandchild", { ownerReferences: [ref(child)] });
      await create("held", { ownerReferences: [ref(owner)], finalizers: ["a.test/hold"] });
      await create("shared", { ownerReferences: [ref(owner), ref(other)] });

      await store.delete(templateKind, owner.metadata);
      await expect.poll(async () => (await read("held")).metadata.deletionTimestamp).toBeDefined();
      await expect.poll(async () => (await read("shared")).metadata.ownerReferences).toEqual([ref(other)]);
      await expect.poll(async () => names(await store.list(sandboxKind, { namespace }))).toEqual(["held", "shared"]);
    });
  });

  describe("list", () => {
    test("pages come in order of name, and only the last has no `next`", async () => {
      for (const name of ["d", "b", "a", "c"]) await create(name);
      await create("elsewhere", { namespace: await newNamespace() });
      const first = await store.list(sandboxKind, { namespace, limit: 2 });
      const second = await store.list(sandboxKind, { namespace, limit: 2, after: first.next });
      expect([names(first), names(second), second.next]).toEqual([["a", "b"], ["c", "d"], undefined]);
    });

    test("labels must all match, and pages cross namespaces", async () => {
      const labels = { "a.test/run": namespace, tier: "1" };
      await create("both", { labels: { ...labels, more: "x" } });
      await create("one", { labels: { ...labels, tier: "2" } });
      await create("none");
      await create("afar", { namespace: await newNamespace(), labels });
      const first = await store.list(sandboxKind, { labels, limit: 1 });
      const second = await store.list(sandboxKind, { labels, limit: 5, after: first.next });
      expect([...names(first), ...names(second)].sort()).toEqual(["afar", "both"]);
    });

    test("a malformed page token is refused", async () => {
      await failsWith(store.list(sandboxKind, { namespace, limit: 1, after: "nonsense" }), "invalid_request");
    });
  });

  describe("watch", () => {
    test("it gives what exists, then each change of its kind in order, and ends on abort", async () => {
      const before = await create("before");
      const watching = new AbortController();
      onTestFinished(() => watching.abort());
      const changes = store.watch(sandboxKind, watching.signal)[Symbol.asyncIterator]();
      const next = async () => (await changes.next()).value;
      expect(await next()).toEqual({ type: "reset", items: expect.arrayContaining([before]) });

      const first = await create("a");
      await store.create(templateKind, { metadata: { namespace, name: "a" }, spec: TemplateSpec.parse({}) });
      const second = await store.updateStatus(sandboxKind, started(first));
      await store.update(sandboxKind, second);
      await store.delete(sandboxKind, second.metadata);
      expect(await next()).toEqual({ type: "put", object: first });
      expect(await next()).toEqual({ type: "put", object: second });
      expect(await next()).toMatchObject({ type: "removed", object: { metadata: { uid: first.metadata.uid } } });

      const waiting = changes.next();
      watching.abort();
      expect(await waiting).toMatchObject({ done: true });
    });
  });
}
