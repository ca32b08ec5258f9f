import { deletedPhase } from "../../resources/event.ts";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { Session } from "../../resources/session.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { EventSources } from "./sources.ts";

type Owner = Sandbox | Session;

/** Records each change of phase or reason from now on. A session speaks for its sandboxes. */
export function reportLifecycles({ events, sessions, sandboxes, clock }: EventSources): void {
  function follow<R extends Owner>(mirror: Mirror<R>, isOwner: (object: R) => boolean): void {
    // A mirror begins by telling of all that it holds, which an earlier leader has reported.
    let isNews = false;
    mirror.subscribe((_key, current, previous) => {
      const object = current ?? previous;
      const change = isNews && object && isOwner(object) && changeOf(current, previous);
      if (!change) return;
      const at = new Date(clock.now()).toISOString();
      void events.append(object.metadata.uid, [{ type: "lifecycle", at, ...change }]);
    });
    isNews = true;
  }
  follow(sessions, () => true);
  follow(sandboxes, ({ spec }) => spec.session === undefined);
}

function changeOf(current: Owner | undefined, previous: Owner | undefined) {
  if (!current) return { phase: deletedPhase, reason: deletedPhase, message: "It has been deleted." };
  const { phase, reason, message = "" } = current.status;
  return reason === undefined || reason === previous?.status.reason ? undefined : { phase, reason, message };
}
