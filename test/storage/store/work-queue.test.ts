import { expect, test } from "vitest";
import { WorkQueue } from "../../../src/storage/store/work-queue.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Each run lasts until the test ends it. */
function setUp(concurrency: number) {
  const clock = new ManualClock();
  const started: string[] = [];
  const failureCounts: number[] = [];
  const running = new Map<string, (error?: Error) => void>();
  const queue = new WorkQueue({
    reconcile: ({ name }) =>
      new Promise((resolve, reject) => {
        started.push(name);
        running.set(name, (error) => (error ? reject(error) : resolve()));
      }),
    onError: (_error, _key, failures) => failureCounts.push(failures),
    concurrency,
    clock,
  });
  const add = (...names: string[]) => {
    for (const name of names) queue.add({ name });
    return settle();
  };
  const finish = (name: string, error?: Error) => {
    running.get(name)?.(error);
    return settle();
  };
  return { queue, clock, started, failureCounts, add, finish };
}

test("keys run in order, within the concurrency, and wait at most once", async () => {
  const { queue, started, add, finish } = setUp(2);
  await add("a", "b", "c", "d", "c");
  expect([started, queue.depth]).toEqual([["a", "b"], 2]);
  await finish("b");
  expect(started).toEqual(["a", "b", "c"]);
});

test("a key added while it runs runs once more afterwards, and holds no other up", async () => {
  const { started, add, finish } = setUp(4);
  await add("a");
  await add("a", "a", "b");
  expect(started).toEqual(["a", "b"]);
  await finish("a");
  await finish("a");
  expect(started).toEqual(["a", "b", "a"]);
});

test("failures back off up to a limit, and a success starts the count again", async () => {
  const { clock, failureCounts, add, finish } = setUp(1);
  await add("a");
  const delays: number[] = [];
  while (delays.length < 14) {
    await finish("a", new Error("no"));
    delays.push(...clock.pendingMs);
    clock.advance(30_000);
    await settle();
  }
  expect([...delays.slice(0, 3), ...delays.slice(-2)]).toEqual([10, 20, 40, 30_000, 30_000]);
  await finish("a");
  await add("a");
  await finish("a", new Error("no"));
  expect(failureCounts.slice(-2)).toEqual([14, 1]);
});

test("a later addAfter replaces an earlier one, and a run cancels it", async () => {
  const { queue, clock, add } = setUp(1);
  queue.addAfter({ name: "a" }, 100);
  queue.addAfter({ name: "a" }, 500);
  expect(clock.pendingMs).toEqual([500]);
  await add("a");
  expect(clock.pendingMs).toEqual([]);
});

test("stop waits for what runs, and starts nothing more", async () => {
  const { queue, clock, started, add, finish } = setUp(1);
  await add("a", "b");
  queue.addAfter({ name: "c" }, 100);
  let stopped = false;
  void queue.stop().then(() => (stopped = true));
  await add("d");
  expect(stopped).toBe(false);
  await finish("a", new Error("no"));
  expect([stopped, started, clock.pendingMs]).toEqual([true, ["a"], []]);
});
