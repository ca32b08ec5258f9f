import { hasEnded, sandboxKind, type Sandbox } from "../../resources/sandbox.ts";
import { sessionKind, type Session } from "../../resources/session.ts";
import type { Holder, SignIn } from "../../resources/sign-in.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

export function holderOf({ metadata, spec }: Sandbox): Holder {
  const { name, uid } = spec.session ?? metadata;
  return { kind: spec.session ? "Session" : "Sandbox", name, uid };
}

export function isHeldBy({ spec }: SignIn, uid: string): boolean {
  return spec.holders.some((holder) => holder.uid === uid);
}

function isSandbox(object: Session | Sandbox): object is Sandbox {
  return object.kind === sandboxKind.kind;
}

/** Whether the object is that very holder, and could still run something. */
export function canHold(object: Session | Sandbox | undefined, { uid }: Holder): boolean {
  return object?.metadata.uid === uid && !object.metadata.deletionTimestamp && !(isSandbox(object) && hasEnded(object));
}

/** Whatever has the holder's name now. */
export function readHolder(
  store: ResourceStore,
  namespace: string | undefined,
  { kind, name }: Pick<Holder, "kind" | "name">,
): Promise<Session | Sandbox | undefined> {
  return kind === "Session" ? store.get(sessionKind, { namespace, name }) : store.get(sandboxKind, { namespace, name });
}
