import type { Logger } from "pino";
import { Counter, Gauge, type Registry } from "prom-client";
import { SpaceError, toError } from "../../resources/errors.ts";
import type { Coordination } from "./coordination.ts";

/**
 * Coordination that requests can do without. During an outage it answers as an empty store would: nothing is held,
 * every write succeeds and every bucket is full. Only the calls that discover the outage wait for it.
 *
 * Logs still fail, at once: their writer can try again, and their reader must not take an outage for silence.
 */
export function failOpen(inner: Coordination, logger: Logger, metrics: Registry): Coordination {
  const up = new Gauge({
    name: "space_coordination_up",
    help: "0 while Redis is out of reach, and rate limits are not applied.",
    registers: [metrics],
  });
  const skipped = new Counter({
    name: "space_coordination_skipped_total",
    help: "Calls that went without Redis because it was out of reach.",
    registers: [metrics],
  });
  let state: "up" | "down" | "probing" = "up";
  up.set(1);

  function markDown(error: unknown): void {
    if (state !== "up") return;
    state = "down";
    up.set(0);
    logger.warn({ problem: toError(error).message }, "Coordination is out of reach. Going on without rate limits");
  }

  async function probe(): Promise<void> {
    state = "probing";
    try {
      // A write, because a server that is full or read-only still answers reads.
      await inner.set("probe", "", 1000);
    } catch {
      state = "down";
      return;
    }
    state = "up";
    up.set(1);
    logger.info("Coordination is back");
  }

  async function attempt<T>(call: () => Promise<T>, fallback: T): Promise<T> {
    if (state === "down") void probe();
    try {
      if (state === "up") return await call();
    } catch (error) {
      markDown(error);
    }
    skipped.inc();
    return fallback;
  }

  async function insist<T>(call: () => Promise<T>): Promise<T> {
    const answer = await attempt<{ value: T } | undefined>(async () => ({ value: await call() }), undefined);
    if (!answer) throw new SpaceError("unavailable", "Redis, which holds events, is out of reach. Try again.");
    return answer.value;
  }

  return {
    get: (key) => attempt(() => inner.get(key), undefined),
    set: (key, value, ttlMs) => attempt(() => inner.set(key, value, ttlMs), undefined),
    swap: (key, swap) => attempt(() => inner.swap(key, swap), swap.expected),
    take: (bucket, rate) => attempt(() => inner.take(bucket, rate), 0),
    append: (log, append) => insist(() => inner.append(log, append)),
    read: (log, after) => insist(() => inner.read(log, after)),
    watch: (log, wake) => inner.watch(log, wake),
    close: () => inner.close(),
  };
}
