import { expect, test } from "vitest";
import { Teardown } from "../../src/main/teardown.ts";

test("steps run in reverse, once, and a failure spares none of the rest", async () => {
  const ran: string[] = [];
  const failure = new Error("stuck");
  const teardown = new Teardown();
  teardown.add(() => ran.push("store"));
  teardown.add(() => Promise.reject(failure));
  teardown.add(() => ran.push("api"));
  expect(await teardown.run()).toEqual([failure]);
  expect(await teardown.run()).toEqual([]);
  expect(ran).toEqual(["api", "store"]);
});
