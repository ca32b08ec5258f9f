import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../../src/resources/clock.ts";
import { nodeKind } from "../../../src/resources/node.ts";
import { Mirror } from "../../../src/storage/store/mirror.ts";
import { longestBacklog } from "../../../src/storage/store/sqlite/backlog.ts";
import { openSqliteStore } from "../../../src/storage/store/sqlite/sqlite-store.ts";

const never = new AbortController().signal;

async function setUp(...names: string[]) {
  const store = openSqliteStore(":memory:", systemClock);
  onTestFinished(() => store.close());
  const create = (name: string) => store.create(nodeKind, { metadata: { name }, spec: {} });
  for (const name of names) await create(name);
  const mirror = await Mirror.open(store, nodeKind, never);
  const heard: string[] = [];
  const unsubscribe = mirror.subscribe(({ name }, current, previous) =>
    heard.push(`${name} ${!current ? "gone" : previous ? "changed" : "new"}`),
  );
  return { store, mirror, heard, create, unsubscribe };
}

test("a listener hears what exists, then each change, until it unsubscribes", async () => {
  const { store, mirror, heard, create, unsubscribe } = await setUp("a");
  await store.updateStatus(nodeKind, { ...(await create("b")), status: { engines: [], architecture: "arm64" } });
  await store.delete(nodeKind, { name: "a" });
  await mirror.until({ name: "a" }, (node) => !node, never);
  unsubscribe();
  await create("c");
  await mirror.until({ name: "c" }, Boolean, never);
  expect(heard).toEqual(["a new", "b new", "b changed", "a gone"]);
});

test("a reset is heard as its differences, and a replaced object goes before it comes", async () => {
  const { store, mirror, heard, create } = await setUp("kept", "removed", "replaced");
  heard.length = 0;
  // Written in one turn, so that the watch overflows.
  await Promise.all([
    ...Array.from({ length: longestBacklog }, (_, index) => create(`filler-${index}`)),
    create("added"),
    store.delete(nodeKind, { name: "replaced" }),
    create("replaced"),
    store.delete(nodeKind, { name: "removed" }),
  ]);
  await mirror.until({ name: "removed" }, (node) => !node, never);
  expect(heard.filter((line) => !line.startsWith("filler"))).toEqual([
    "removed gone",
    "replaced gone",
    "added new",
    "replaced new",
  ]);
});

test("until gives a state that holds already, and rejects with the reason of an abort", async () => {
  const { mirror } = await setUp("a");
  expect(await mirror.until({ name: "a" }, Boolean, never)).toBe(mirror.get({ name: "a" }));
  const waiting = new AbortController();
  const absent = mirror.until({ name: "b" }, Boolean, waiting.signal);
  waiting.abort(new Error("gave up"));
  await expect(absent).rejects.toThrow("gave up");
});

test("opening fails, and does not hang, when it is aborted or the store is closed", async () => {
  const { store } = await setUp();
  await expect(Mirror.open(store, nodeKind, AbortSignal.abort(new Error("gave up")))).rejects.toThrow("gave up");
  await store.close();
  await expect(Mirror.open(store, nodeKind, never)).rejects.toMatchObject({ code: "unavailable" });
});
