import { expect, test } from "vitest";
import type { Coordination } from "../../../src/storage/coordination/coordination.ts";

const ttlMs = 600_000;
/** So slow that no token comes back during a test. */
const trickle = { perSecond: 0.001, burst: 3 };

export const entry = (lane: string, value: string) => ({ value, lane: { name: lane, most: 2 } });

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

  test("a log gives its entries in order from any id, and a busy lane pushes out only its own", async () => {
    const [a, b] = await open();
    expect(await b.read("log", 0)).toEqual({ origin: 0, entries: [] });
    await a.append("log", { entries: [entry("quiet", "ñ 1")], ttlMs });
    await b.append("log", { entries: ["same", "same", "same", "same"].map((value) => entry("busy", value)), ttlMs });
    const { origin, entries } = await a.read("log", 0);
    expect(entries).toEqual([
      { id: origin + 1, value: "ñ 1" },
      { id: origin + 4, value: "same" },
      { id: origin + 5, value: "same" },
    ]);
    expect((await b.read("log", origin + 4)).entries).toEqual(entries.slice(2));
    expect((await b.read("other", 0)).entries).toEqual([]);
  });

  test("a batch that is appended again is stored once, even by another replica after another entry", async () => {
    const [a, b] = await open();
    await a.append("log", { entries: [entry("a", "first")], ttlMs, batch: "1" });
    await a.append("log", { entries: [entry("b", "between")], ttlMs });
    await b.append("log", { entries: [entry("a", "first")], ttlMs, batch: "1" });
    await b.append("log", { entries: [entry("a", "second")], ttlMs, batch: "2" });
    expect((await a.read("log", 0)).entries.map(({ value }) => value)).toEqual(["first", "between", "second"]);
  });

  test("a log expires as its last append says, and begins again with higher ids", async () => {
    const [a] = await open();
    await a.append("log", { entries: [entry("a", "old")], ttlMs });
    const { origin } = await a.read("log", 0);
    await a.append("log", { entries: [entry("a", "last")], ttlMs: 20 });
    await expect.poll(async () => (await a.read("log", 0)).entries).toEqual([]);
    await a.append("log", { entries: [entry("a", "new")], ttlMs });
    expect((await a.read("log", origin + 2)).entries).toMatchObject([{ value: "new" }]);
  });

  test("an append wakes those who watch that log on any replica, until they stop", async () => {
    const [a, b] = await open();
    const wakes = { staying: 0, leaving: 0 };
    const appendAndWake = async () => {
      const before = wakes.staying;
      await a.append("log", { entries: [entry("a", "news")], ttlMs });
      await expect.poll(() => wakes.staying, { interval: 5 }).toBeGreaterThan(before);
    };
    const leave = b.watch("log", () => wakes.leaving++);
    b.watch("log", () => wakes.staying++);
    await appendAndWake();
    leave();
    const { leaving } = wakes;
    await appendAndWake();
    expect(wakes.leaving).toBe(leaving);
    expect(leaving).toBeGreaterThan(0);
  });
}
