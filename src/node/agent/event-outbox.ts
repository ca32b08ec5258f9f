import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import type { EventBatch, NodeControl } from "../../protocol/node-control.ts";
import { abridged, dropped, type GatewayEvent, type NodeEvent } from "../../resources/event.ts";

/** Shared equally among the sandboxes that have any waiting. */
const mostEvents = 32_000;
const mostOfOne = 2000;
/** Further room that only a request to sign in may take, since a person is waiting for it. */
const signInReserve = 16;
/** The largest batch fits in one reply. */
const batchEvents = 500;
const turnEvents = 100;

/** Holds a node's events until the controller has stored them. They outlast their sandbox. */
export class EventOutbox {
  /** In the order of their turns. None is empty. */
  private readonly queues = new Map<string, NodeEvent[]>();
  private readonly arrivals = new EventEmitter();
  private offered: EventBatch | undefined;

  /** An event for which its sandbox has no room is counted instead. */
  record(sandboxUid: string, event: GatewayEvent): void {
    const queue = this.queues.get(sandboxUid) ?? [];
    this.queues.set(sandboxUid, queue);
    const share = Math.min(mostOfOne, mostEvents / this.queues.size);
    const last = queue.at(-1);
    if (queue.length < share + (event.type === "signin.required" ? signInReserve : 0)) queue.push(abridged(event));
    else if (last?.type === "dropped") queue[queue.length - 1] = dropped(last.count + 1, last.at);
    else queue.push(dropped(1, event.at));
    this.arrivals.emit("event");
  }

  readonly takeEvents: NodeControl["takeEvents"] = async ({ stored }, { signal }) => {
    if (this.offered?.id === stored) this.offered = undefined;
    while (!this.offered && this.queues.size === 0) await once(this.arrivals, "event", { signal });
    return (this.offered ??= this.nextBatch());
  };

  private nextBatch(): EventBatch {
    const sandboxes: EventBatch["sandboxes"] = [];
    let room = batchEvents;
    // A queue that goes to the back is met again by this same loop, if there is room for another round.
    for (const [uid, queue] of this.queues) {
      const events = queue.splice(0, Math.min(turnEvents, room));
      sandboxes.push({ uid, events });
      this.queues.delete(uid);
      if (queue.length > 0) this.queues.set(uid, queue);
      if ((room -= events.length) === 0) break;
    }
    return { id: randomUUID(), sandboxes };
  }
}
