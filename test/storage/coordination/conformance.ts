import { expect, test } from "vitest";
import type { Coordination } from "../../../src/storage/coordination/coordination.ts";

const ttlMs = 600_000;
/** So slow that no token comes back during a test. */
const trickle = { perSecond: 0.001, burst: 3 };

/** What every implementation must do. `open` gives two replicas' handles on one new, empty store. */
export function coordinationConformance(open: () => Promise<[Coordination, Coordination]>): void {
  test("what one replica sets, another gets", async () => {
    const [a, b] = await open();
    expect(await b.get("key")).toBeUndefined();
    for (const value of ["first", 'ñ "\n', ""]) {
      await a.set("key", value, ttlMs);
      expect(await b.get("key")).toBe(value);
    }
  });

  test("entries expire, whether set or swapped in", async () => {
    const [a, b] = await open();
    await a.set("lasting", "1", ttlMs);
    await a.set("set", "1", 20);
    await a.swap("swapped", { expected: undefined, next: "1", ttlMs: 20 });
    await expect.poll(() => Promise.all([b.get("set"), b.get("swapped")])).toEqual([undefined, undefined]);
    expect(await b.get("lasting")).toBe("1");
  });

  test("a swap writes or removes only over what it expects, and gives what was held", async () => {
    const [a, b] = await open();
    expect(await a.swap("key", { expected: "", next: "1", ttlMs })).toBeUndefined();
    expect(await a.swap("key", { expected: undefined, next: "", ttlMs })).toBeUndefined();
    expect(await b.swap("key", { expected: undefined, next: "2", ttlMs })).toBe("");
    expect(await b.swap("key", { expected: "", next: "ñ", ttlMs })).toBe("");
    expect(await a.swap("key", { expected: "", next: undefined, ttlMs: 0 })).toBe("ñ");
    expect(await a.swap("key", { expected: "ñ", next: undefined, ttlMs: 0 })).toBe("ñ");
    expect(await b.get("key")).toBeUndefined();
  });

  test("of many claims at once, one wins and the others learn which", async () => {
    const replicas = await open();
    const claim = (index: number) => replicas[index % 2]!.swap("key", { expected: undefined, next: `${index}`, ttlMs });
    const held = await Promise.all(Array.from({ length: 40 }, (_, index) => claim(index)));
    expect(held.filter((each) => each === `${held.indexOf(undefined)}`)).toHaveLength(39);
  });

  test("replicas share a bucket's burst, and a refusal costs no token", async () => {
    const replicas = await open();
    const waits = await Promise.all(Array.from({ length: 40 }, (_, index) => replicas[index % 2]!.take("a", trickle)));
    expect(waits.filter((waitMs) => waitMs === 0)).toHaveLength(3);
    expect(Math.max(...waits)).toBeLessThanOrEqual(1_000_000);
    expect(Math.min(...waits.filter(Boolean))).toBeGreaterThan(800_000);
    expect(await replicas[0].take("b", trickle)).toBe(0);
  });

  test("a bucket refills, and shrinks with its burst", async () => {
    const [a] = await open();
    await a.take("a", { ...trickle, burst: 100 });
    expect(await a.take("a", { ...trickle, burst: 1 })).toBe(0);
    expect(await a.take("a", { ...trickle, burst: 1 })).toBeGreaterThan(0);
    await expect.poll(() => a.take("a", { perSecond: 20, burst: 1 })).toBe(0);
  });
}
