import { LRUCache } from "lru-cache";
import type { Clock } from "../../resources/clock.ts";
import type { Coordination, LogTail, NewEntry } from "./coordination.ts";
import { Watchers } from "./watchers.ts";

const mostBytes = 64 * 2 ** 20;
/** Roughly what an entry costs beside its value. */
const overheadBytes = 100;

interface Log {
  origin: number;
  last: number;
  lanes: Map<string, LogTail["entries"]>;
  bytes: number;
  batch?: string | undefined;
  expiresAtMs: number;
}

/** When they are full, the log that was used longest ago is forgotten. */
export function embeddedLogs(clock: Clock): Pick<Coordination, "append" | "read" | "watch"> {
  const logs = new LRUCache<string, Log>({ maxSize: mostBytes, sizeCalculation: ({ bytes }) => bytes });
  const watchers = new Watchers();

  function find(name: string): Log | undefined {
    const log = logs.get(name);
    return log && log.expiresAtMs > clock.now() ? log : undefined;
  }

  function begin(): Log {
    const origin = Math.floor(clock.now()) * 1000;
    return { origin, last: origin, lanes: new Map(), bytes: overheadBytes, expiresAtMs: 0 };
  }

  return {
    append(name, { entries, ttlMs, batch }) {
      const log = find(name) ?? begin();
      if (batch !== undefined && batch === log.batch) return Promise.resolve();
      for (const entry of entries) add(log, entry);
      // A copy, since the cache measures a value only when it is a new one.
      logs.set(name, { ...log, batch: batch ?? log.batch, expiresAtMs: clock.now() + ttlMs });
      watchers.wake(name);
      return Promise.resolve();
    },
    read(name, after) {
      const log = find(name);
      const entries = [...(log?.lanes.values() ?? [])].flatMap((lane) => lane.filter(({ id }) => id > after));
      return Promise.resolve({ origin: log?.origin ?? 0, entries: entries.sort((a, b) => a.id - b.id) });
    },
    watch: (name, wake) => watchers.add(name, wake),
  };
}

function add(log: Log, { value, lane: { name, most } }: NewEntry): void {
  const lane = log.lanes.get(name) ?? [];
  log.lanes.set(name, lane);
  lane.push({ id: ++log.last, value });
  log.bytes += value.length + overheadBytes;
  const oldest = lane.length > most ? lane.shift() : undefined;
  if (oldest) log.bytes -= oldest.value.length + overheadBytes;
}
