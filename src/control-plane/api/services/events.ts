import type { ObjectKey, Resource } from "../../../resources/kind.ts";
import type { EventReply } from "../../../resources/rest-events.ts";
import type { LoggedEvent } from "../../events/event-log.ts";
import type { EventOwner } from "../../events/follow.ts";
import type { Collection } from "./collection.ts";
import type { SandboxObjects } from "./sandboxes.ts";
import type { SessionObjects } from "./sessions/pursue.ts";

export interface EventView {
  /** Types and families, with commas between them. */
  type: string | undefined;
  /** Whoever has a sign-in URL can connect an account, which is more than reading. */
  maySignIn: boolean;
}

export async function ownerOfSession(sessions: SessionObjects, key: ObjectKey): Promise<EventOwner> {
  const session = await sessions.get(key);
  return ownerFor(sessions, session.metadata);
}

/** A session's own sandbox shows the session's events. */
export async function ownerOfSandbox(sandboxes: SandboxObjects, sessions: SessionObjects, key: ObjectKey) {
  const { metadata, spec } = await sandboxes.get(key);
  if (!spec.session) return ownerFor(sandboxes, metadata);
  // A manifest can claim any uid, so the session is looked up in the caller's own tenant.
  return ownerOfSession(sessions, { namespace: key.namespace, name: spec.session.name });
}

function ownerFor<Spec extends object, Status>(
  objects: Collection<Spec, Status>,
  metadata: Resource["metadata"],
): EventOwner {
  const isIt = (object: Resource | undefined) => object?.metadata.uid === metadata.uid;
  return {
    uid: metadata.uid,
    exists: async () => isIt(await objects.cached(metadata)) || isIt(await objects.find(metadata)),
  };
}

/** Undefined if the view leaves it out. */
export function eventReply(event: LoggedEvent, { type, maySignIn }: EventView): EventReply | undefined {
  const isWanted = type?.split(",").some((each) => event.type === each || event.type.startsWith(`${each}.`)) ?? true;
  if (!isWanted) return undefined;
  const id = String(event.id);
  if (event.type !== "signin.required" || maySignIn) return { ...event, id };
  const { url, ...rest } = event;
  return { ...rest, id, message: `${event.credential} needs a sign-in. A key whose scope is write is shown the URL.` };
}
