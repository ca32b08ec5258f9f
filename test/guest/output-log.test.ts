import { expect, it, vi } from "vitest";
import { OutputLog, readerGraceMs } from "../../src/guest/processes/output-log.ts";
import { ManualClock } from "../support/manual-clock.ts";

const start = { stdout: 0, stderr: 0 };
const exit = { exitCode: 0, signal: null, timedOut: false, outOfMemory: false };
const signal = new AbortController().signal;
const kilobyte = Buffer.alloc(1000, "x");

function logOf(capacityBytes: number) {
  const clock = new ManualClock();
  const onRoom = vi.fn();
  return { log: new OutputLog(() => capacityBytes, clock, onRoom), clock, onRoom };
}

async function describe(events) {
  const seen = [];
  for await (const event of events) seen.push(`${event.type}:${event.data ?? event.exitCode}`);
  return seen;
}

it("replays both streams in order, from any position", async () => {
  const { log } = logOf(10_000);
  log.append("stdout", Buffer.from("abc"));
  log.append("stderr", Buffer.from("XY"));
  log.append("stdout", Buffer.from("de"));
  log.close(exit);
  expect(await describe(log.read(start, signal))).toEqual(["stdout:abc", "stderr:XY", "stdout:de", "exit:0"]);
  expect(await describe(log.read({ stdout: 2, stderr: 2 }, signal))).toEqual(["stdout:c", "stdout:de", "exit:0"]);
  expect(await describe(log.read(log.positionBeforeEnd(3), signal))).toEqual(["stderr:Y", "stdout:de", "exit:0"]);
  expect(() => log.read({ stdout: 6, stderr: 0 }, signal)).toThrow(expect.objectContaining({ code: "invalid_cursor" }));
});

it("holds a process back for a reader that may yet come, but only for the grace period", () => {
  const { log, clock, onRoom } = logOf(10_000);
  while (log.append("stdout", kilobyte));
  expect(log.positionBeforeEnd(Infinity)).toEqual(start);

  clock.advance(readerGraceMs);
  expect(onRoom).toHaveBeenCalled();
  for (let count = 0; count < 100; count++) expect(log.append("stdout", kilobyte)).toBe(true);
  expect(log.heldBytes).toBeLessThan(12_000);
  expect(() => log.read(start, signal)).toThrow(expect.objectContaining({ code: "cursor_expired" }));
});

it("keeps pace with its fastest reader, and tells one that fell behind", async () => {
  const { log } = logOf(20_000);
  log.append("stdout", kilobyte);
  const [fast, stalled] = [0, 1].map(() => log.read(start, signal)[Symbol.asyncIterator]());
  await Promise.all([fast.next(), stalled.next()]);
  for (let count = 0; count < 100; count++) {
    expect(log.append("stdout", kilobyte)).toBe(true);
    expect((await fast.next()).value.data).toEqual(kilobyte);
  }
  await expect(stalled.next()).rejects.toMatchObject({ code: "cursor_expired" });
});

it("drops nothing for a slow reader, however long it takes", async () => {
  const { log, clock } = logOf(20_000);
  log.append("stdout", kilobyte);
  const reader = log.read(start, signal)[Symbol.asyncIterator]();
  await reader.next();
  while (log.append("stdout", kilobyte));
  clock.advance(10 * readerGraceMs);
  expect(log.append("stdout", kilobyte)).toBe(false);
  log.close(exit);

  let bytes = kilobyte.length;
  for (let next = await reader.next(); !next.done; next = await reader.next()) bytes += next.value.data?.length ?? 0;
  expect(bytes).toBe(log.end.stdout);
});
