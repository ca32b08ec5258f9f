import { LRUCache } from "lru-cache";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { EventSources } from "./sources.ts";

/** A session's sandbox is deleted as soon as it has paused, and its last events may come later. */
const mostDeparted = 10_000;

interface Placed {
  node: string | undefined;
  ownerUid: string;
}

/** Whose log a sandbox's events belong in. Undefined if it was not placed on that node, or nobody could read them. */
export type OwnerOf = (sandboxUid: string, node: string) => string | undefined;

export function trackOwners({ sandboxes, sessions }: Pick<EventSources, "sandboxes" | "sessions">): OwnerOf {
  const present = new Map<string, Placed>();
  const departed = new LRUCache<string, Placed>({ maxSize: mostDeparted, sizeCalculation: () => 1 });
  const liveSessions = new Set<string>();

  sessions.subscribe((_key, current, previous) => {
    if (previous) liveSessions.delete(previous.metadata.uid);
    if (current) liveSessions.add(current.metadata.uid);
  });
  sandboxes.subscribe((_key, current, previous) => {
    if (previous) present.delete(previous.metadata.uid);
    if (current) present.set(current.metadata.uid, placed(current));
    else if (previous?.spec.session) departed.set(previous.metadata.uid, placed(previous));
  });

  return (sandboxUid, node) => {
    const sandbox = present.get(sandboxUid) ?? departed.get(sandboxUid);
    if (sandbox?.node !== node) return undefined;
    return sandbox.ownerUid === sandboxUid || liveSessions.has(sandbox.ownerUid) ? sandbox.ownerUid : undefined;
  };
}

function placed(sandbox: Sandbox): Placed {
  return { node: sandbox.status.placement?.node, ownerUid: sandbox.spec.session?.uid ?? sandbox.metadata.uid };
}
