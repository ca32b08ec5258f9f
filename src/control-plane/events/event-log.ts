import type { Logger } from "pino";
import { z } from "zod";
import { toError } from "../../resources/errors.ts";
import { deletedPhase, dropped, EventDetails } from "../../resources/event.ts";
import type { Coordination, LogTail, NewEntry } from "../../storage/coordination/coordination.ts";

/** From an owner's last event. */
const keptMs = 24 * 3600_000;
/** Long enough for those who follow a deleted owner to hear of it. */
const keptAfterDeletionMs = 60_000;

export type LoggedEvent = EventDetails & { id: number };

/** The recent events of each owner: a session, or a sandbox that belongs to none. They may be lost at any time. */
export interface EventLog {
  /** Says whether they were stored, and never rejects. Repeating the owner's last `batch` stores nothing more. */
  append(ownerUid: string, events: EventDetails[], batch?: string): Promise<boolean>;
  /** Those after an id, or after 0, with a `dropped` wherever some were pushed out. It can fail as `unavailable`. */
  read(ownerUid: string, after: number): Promise<LoggedEvent[]>;
  /** Calls `wake` when there may be more, until the result is called. It can miss some during an outage. */
  watch(ownerUid: string, wake: () => void): () => void;
}

const Stored = z.object({ version: z.literal(1), event: EventDetails });

export function openEventLog(coordination: Coordination, logger: Logger): EventLog {
  const logOf = (ownerUid: string) => `events:${ownerUid}`;
  return {
    async append(ownerUid, events, batch) {
      const entries = events.map((event) => ({ value: JSON.stringify({ version: 1, event }), lane: laneOf(event) }));
      const ttlMs = events.some(isLast) ? keptAfterDeletionMs : keptMs;
      try {
        await coordination.append(logOf(ownerUid), { entries, ttlMs, batch });
        return true;
      } catch (error) {
        logger.debug({ problem: toError(error).message }, "could not store events");
        return false;
      }
    },
    read: async (ownerUid, after) => eventsOf(await coordination.read(logOf(ownerUid), after), after),
    watch: (ownerUid, wake) => coordination.watch(logOf(ownerUid), wake),
  };
}

export function isLast(event: EventDetails): boolean {
  return event.type === "lifecycle" && event.phase === deletedPhase;
}

/** A guest decides how many events it causes, so each sort that it can cause pushes out only its own. */
function laneOf(event: EventDetails): NewEntry["lane"] {
  switch (event.type) {
    case "lifecycle":
    case "signin.completed":
      return { name: "lifecycle", most: 100 };
    case "signin.required":
      return { name: `signin ${event.credential}`, most: 8 };
    case "egress.denied":
    case "egress.failed":
    case "credential.refused":
      return { name: "refusals", most: 250 };
    case "egress.allowed":
    case "credential.used":
    case "dropped":
      return { name: "traffic", most: 1000 };
  }
}

function eventsOf({ origin, entries }: LogTail, after: number): LoggedEvent[] {
  const events: LoggedEvent[] = [];
  let previous = Math.max(origin, after);
  for (const { id, value } of entries) {
    // What a newer release wrote, and this one cannot read, counts as missing.
    const event = Stored.safeParse(JSON.parse(value)).data?.event;
    if (!event) continue;
    if (id > previous + 1) events.push({ id: id - 1, ...dropped(id - previous - 1, event.at) });
    events.push({ id, ...event });
    previous = id;
  }
  return events;
}
