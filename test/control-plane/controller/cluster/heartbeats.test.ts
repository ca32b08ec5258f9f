import { beforeEach, expect, test } from "vitest";
import {
  Heartbeats,
  readingsUntilLate,
  readingsUntilSilent,
} from "../../../../src/control-plane/controller/cluster/heartbeats.ts";

let heartbeats: Heartbeats;

beforeEach(() => {
  heartbeats = new Heartbeats();
  heartbeats.observe("a");
});

function read(version: string | undefined, times = 1) {
  for (let count = 0; count < times; count++) heartbeats.read(new Map(version ? [["a", version]] : []));
  return heartbeats.observe("a");
}

test("a Lease that is merely found proves nothing, and one that changes proves life", () => {
  expect(read("1")).toBe("unknown");
  expect(read("2")).toBe("alive");
});

test.each(["1", undefined])("a node whose Lease stays %s gets its full time, and can come back", (version) => {
  expect(read(version, readingsUntilLate)).toBe("unknown");
  expect(read(version, readingsUntilSilent - readingsUntilLate)).toBe("late");
  expect(read(version)).toBe("silent");
  expect(read("2")).toBe("alive");
});

test("a node that was heard is late before it is silent", () => {
  read("1");
  expect(read("2", readingsUntilLate)).toBe("alive");
  expect(read("2")).toBe("late");
  expect(read("3")).toBe("alive");
});

test("an outage gives each node its full time again, and revives none", () => {
  read("1");
  read("2", readingsUntilSilent);
  heartbeats.missReading();
  expect(read("2", readingsUntilSilent - 1)).toBe("late");
  expect(read("2")).toBe("silent");
  heartbeats.missReading();
  expect(read("2")).toBe("silent");
});

test("the deletion of a Lease is no sign of life", () => {
  read("1", readingsUntilSilent + 1);
  expect(read(undefined)).toBe("silent");
});
