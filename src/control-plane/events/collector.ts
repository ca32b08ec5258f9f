import type { EventBatch } from "../../protocol/node-control.ts";
import { sleep } from "../../resources/clock.ts";
import { abridged, dropped, NodeEvent } from "../../resources/event.ts";
import { trackOwners, type OwnerOf } from "./owners.ts";
import type { EventSources } from "./sources.ts";

const retryMs = 1000;

/** Keeps one call open to each node, which answers as soon as it has events. */
export function collectFromNodes(sources: EventSources): void {
  const { nodes, signal } = sources;
  const ownerOf = trackOwners(sources);
  const collecting = new Map<string, AbortController>();

  signal.addEventListener("abort", () => collecting.forEach((each) => each.abort()));
  nodes.subscribe(({ name }, node, previous) => {
    // A node that has just published its address should not have to wait for a retry.
    if (node && previous && node.status.address === previous.status.address) return;
    collecting.get(name)?.abort();
    collecting.delete(name);
    if (!node || signal.aborted) return;
    const stopping = new AbortController();
    collecting.set(name, stopping);
    void collect(name, ownerOf, { ...sources, signal: stopping.signal });
  });
}

async function collect(node: string, ownerOf: OwnerOf, sources: EventSources): Promise<void> {
  const { events, control, clock, logger, signal } = sources;
  let stored: string | undefined;
  while (!signal.aborted) {
    try {
      const batch = await control(node).takeEvents({ stored }, { signal });
      const owners = byOwner(batch, (uid) => ownerOf(uid, node), new Date(clock.now()).toISOString());
      const outcomes = await Promise.all([...owners].map(([uid, each]) => events.append(uid, each, batch.id)));
      if (outcomes.every(Boolean)) stored = batch.id;
      else await sleep(clock, retryMs, signal);
    } catch (err) {
      // Lending warns of a node that is out of reach.
      logger.debug({ err, node }, "could not take a node's events");
      await sleep(clock, retryMs, signal);
    }
  }
}

function byOwner({ sandboxes }: EventBatch, ownerOf: (sandboxUid: string) => string | undefined, now: string) {
  const owners = new Map<string, NodeEvent[]>();
  for (const { uid, events } of sandboxes) {
    const owner = ownerOf(uid);
    if (owner === undefined) continue;
    const believed = events.map((event) => abridged(NodeEvent.safeParse(event).data ?? dropped(1, now)));
    owners.set(owner, [...(owners.get(owner) ?? []), ...believed]);
  }
  return owners;
}
