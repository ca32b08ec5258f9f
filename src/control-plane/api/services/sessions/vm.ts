import { hasCode } from "../../../../resources/errors.ts";
import { wakeAnnotation, type Session } from "../../../../resources/session.ts";
import type { SessionObjects } from "./pursue.ts";

export interface Vm {
  node: string;
  sandbox: { name: string; uid: string };
}

export function vmOf({ metadata, status: { phase, placement, sandbox } }: Session): Vm | undefined {
  const isUp = phase === "Running" && !metadata.deletionTimestamp;
  return isUp && placement && sandbox ? { node: placement.node, sandbox } : undefined;
}

/** Undefined if the session has no VM, or its node knows better than its status. Its next status will then say more. */
export async function withVm<T>(session: Session, use: (vm: Vm) => Promise<T>): Promise<T | undefined> {
  const vm = vmOf(session);
  try {
    return vm && (await use(vm));
  } catch (error) {
    if (hasCode(error, "not_running", "sandbox_lost", "fenced")) return undefined;
    throw error;
  }
}

/** The session, asking for a new VM if it is Idle or Failed. */
export function woken(session: Session): Session {
  const { metadata, status } = session;
  if (status.phase !== "Idle" && status.phase !== "Failed") return session;
  const annotations = { ...metadata.annotations, [wakeAnnotation]: String(status.run ?? 0) };
  return { ...session, metadata: { ...metadata, annotations } };
}

export async function wakeIfIdle(objects: SessionObjects, session: Session): Promise<void> {
  if (session.status.phase !== "Idle" || session.spec.state !== "Running") return;
  await objects.update(session, (stored) => (stored.status.phase === "Idle" ? woken(stored) : stored));
}
