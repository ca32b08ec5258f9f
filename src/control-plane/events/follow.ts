import { sleep, type Clock } from "../../resources/clock.ts";
import { isLast, type EventLog, type LoggedEvent } from "./event-log.ts";

/** Only in case a wake was missed, or the owner's last event was lost. */
const recheckMs = 5000;

export interface EventOwner {
  uid: string;
  exists(): Promise<boolean>;
}

/** The events after an id, as they come, until their owner has been deleted. An abort throws its reason. */
export async function* followEvents(
  { events, clock }: { events: EventLog; clock: Clock },
  owner: EventOwner,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<LoggedEvent> {
  let news = new AbortController();
  const wake = () => news.abort(null);
  const stopWatching = events.watch(owner.uid, wake);
  signal.addEventListener("abort", wake);
  try {
    for (let cursor = after, isGone = false; ; news = new AbortController()) {
      signal.throwIfAborted();
      for (const event of await events.read(owner.uid, cursor)) {
        yield event;
        if (isLast(event)) return;
        cursor = event.id;
      }
      if (isGone) return;
      await sleep(clock, recheckMs, news.signal);
      isGone = !news.signal.aborted && !(await owner.exists());
    }
  } finally {
    stopWatching();
    signal.removeEventListener("abort", wake);
  }
}
