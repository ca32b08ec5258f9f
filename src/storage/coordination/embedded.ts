import { LRUCache } from "lru-cache";
import type { Clock } from "../../resources/clock.ts";
import type { Coordination } from "./coordination.ts";
import { embeddedLogs } from "./embedded-logs.ts";
import { takeToken, type Bucket } from "./token-bucket.ts";

const mostEntries = 100_000;

/** Coordination within one process. When it is full, it forgets what was used longest ago. */
export function openEmbeddedCoordination(clock: Clock): Coordination {
  // Bounded by size, since a bound by count is allocated up front.
  const bound = { maxSize: mostEntries, sizeCalculation: () => 1 };
  const entries = new LRUCache<string, { value: string; expiresAtMs: number }>(bound);
  const buckets = new LRUCache<string, Bucket>(bound);

  function read(key: string): string | undefined {
    const entry = entries.get(key);
    return entry && entry.expiresAtMs > clock.now() ? entry.value : undefined;
  }

  function write(key: string, value: string | undefined, ttlMs: number): void {
    if (value === undefined) entries.delete(key);
    else entries.set(key, { value, expiresAtMs: clock.now() + ttlMs });
  }

  return {
    ...embeddedLogs(clock),
    get: (key) => Promise.resolve(read(key)),
    set(key, value, ttlMs) {
      write(key, value, ttlMs);
      return Promise.resolve();
    },
    swap(key, { expected, next, ttlMs }) {
      const held = read(key);
      if (held === expected) write(key, next, ttlMs);
      return Promise.resolve(held);
    },
    take(name, rate) {
      const { bucket, waitMs } = takeToken(buckets.get(name), rate, clock.now());
      buckets.set(name, bucket);
      return Promise.resolve(waitMs);
    },
    close: () => Promise.resolve(),
  };
}
