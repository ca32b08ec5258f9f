import { expect, test } from "vitest";
import { EventOutbox } from "../../../src/node/agent/event-outbox.ts";
import { NodeEvent } from "../../../src/resources/event.ts";
import { allowed, signInRequired } from "../../support/events.ts";

const call = { signal: new AbortController().signal };

/** All that waits, up to the batch with the event that `isLast` takes. */
async function drain(outbox: EventOutbox, isLast: (event: NodeEvent) => boolean) {
  const all: NodeEvent[] = [];
  for (let stored: string | undefined; !all.some(isLast);) {
    const batch = await outbox.takeEvents({ stored }, call);
    all.push(...batch.sandboxes.flatMap(({ events }) => events.map((event) => NodeEvent.parse(event))));
    stored = batch.id;
  }
  return all;
}

test("a take waits for an event, and its batch is given again until it is called stored", async () => {
  const outbox = new EventOutbox();
  const taking = outbox.takeEvents({}, call);
  outbox.record("a", allowed("one.test"));
  const first = await taking;
  expect(first.sandboxes).toEqual([{ uid: "a", events: [allowed("one.test")] }]);

  outbox.record("a", allowed("two.test"));
  expect(await outbox.takeEvents({}, call)).toEqual(first);
  expect(await outbox.takeEvents({ stored: "another node's" }, call)).toEqual(first);
  const second = await outbox.takeEvents({ stored: first.id }, call);
  expect(second.sandboxes).toEqual([{ uid: "a", events: [allowed("two.test")] }]);
});

test("a take that is cut while it waits takes nothing along", async () => {
  const outbox = new EventOutbox();
  const cut = new AbortController();
  const taking = outbox.takeEvents({}, cut);
  cut.abort();
  outbox.record("a", allowed("one.test"));
  await expect(taking).rejects.toThrow();
  expect((await outbox.takeEvents({}, call)).sandboxes).toHaveLength(1);
});

test("a flood is counted, and costs neither a quiet sandbox its turn nor a sign-in its place", async () => {
  const outbox = new EventOutbox();
  for (let count = 0; count < 5000; count++) outbox.record("noisy", allowed("flood.test"));
  outbox.record("noisy", signInRequired("github"));
  outbox.record("quiet", allowed("quiet.test"));
  expect((await outbox.takeEvents({}, call)).sandboxes[1]).toEqual({ uid: "quiet", events: [allowed("quiet.test")] });

  const all = await drain(outbox, ({ type }) => type === "signin.required");
  expect(all.slice(-2)).toMatchObject([{ type: "dropped", count: 3000 }, signInRequired("github")]);
  expect(all).toHaveLength(2000 + 3);
});

test("what a guest chose is cut short", async () => {
  const outbox = new EventOutbox();
  const path = "/".repeat(16_000);
  const rule = { host: "a.test", paths: [path] };
  outbox.record("a", { ...allowed("a.test"), type: "egress.denied", reason: "NoRule", path, message: path, rule });
  expect(JSON.stringify(await outbox.takeEvents({}, call)).length).toBeLessThan(1500);
});
