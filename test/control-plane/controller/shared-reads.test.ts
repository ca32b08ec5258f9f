import { expect, onTestFinished, test, vi } from "vitest";
import { SharedReads } from "../../../src/control-plane/controller/shared-reads.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { tenantKind } from "../../../src/resources/tenant.ts";
import { openSqliteStore } from "../../../src/storage/store/sqlite/sqlite-store.ts";

test("those who ask during a read share the next, which sees what was written before they asked", async () => {
  const store = openSqliteStore(":memory:", systemClock);
  onTestFinished(() => store.close());
  const get = vi.spyOn(store, "get");
  const reads = new SharedReads(store, tenantKind);
  const key = { name: "a" };

  const early = reads.get(key);
  const written = store.create(tenantKind, { metadata: key, spec: {} });
  const late = [reads.get(key), reads.get(key), reads.get(key)];
  expect(await early).toBeUndefined();
  expect(await Promise.all(late)).toEqual(Array(3).fill(await written));
  expect(get).toHaveBeenCalledTimes(2);
});
