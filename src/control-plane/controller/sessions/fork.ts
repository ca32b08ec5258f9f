import { hasCode } from "../../../resources/errors.ts";
import { sessionKind, type Session, type SessionSpec } from "../../../resources/session.ts";
import type { Snapshot } from "../../../storage/snapshots/repository.ts";
import { withDeadline } from "../deadline.ts";
import type { World } from "../world.ts";
import { nextRun, refOf } from "./binding.ts";
import { launch } from "./start.ts";
import type { Outcome } from "./status.ts";
import { isForkDue, isRewindDue } from "./wishes.ts";

type From = NonNullable<SessionSpec["from"]>;

const snapshotLimitMs = 5 * 60_000;

/** Gives a new session a copy of its source's snapshot, and starts it in the same step if that is what comes next. */
export async function fork(world: World, session: Session): Promise<Outcome> {
  const { repository, keys } = world;
  const { from, state } = session.spec;
  if (!from) return {};
  const into = refOf(session);
  await keys.require(into.tenant);

  // What an earlier try has copied stands, though the source may have moved on or gone since.
  const [earlier, source] = await Promise.all([repository.newest(into), readSource(world, session, from)]);
  // Before the copy, so that a try which finds a copy need not share again.
  if (from.shareSignIns && source && !earlier) await world.signIns.share(source, session);
  const origin = earlier ? undefined : source && (await snapshotOf(world, source, from));
  const run = nextRun(session);
  const copy = origin
    ? await repository.branch({ source: origin, into, run, requestId: "fork", diskOnly: from.diskOnly ?? false })
    : earlier;
  if (!copy) return withoutSnapshot(from, source && (await readSource(world, session, from)), source);

  const forkedFrom = { session: from.session, snapshot: origin?.info.id ?? copy.info.parent ?? undefined };
  if (!origin || state === "Paused" || isRewindDue(session)) return { set: { forkedFrom } };
  const launched = await launch(world, session, copy.info);
  return { ...launched, set: { ...launched.set, forkedFrom } };
}

/** Not the mirror's: the fork must hold all that the source had done when the fork was asked for. */
async function readSource({ store }: World, { metadata }: Session, from: From): Promise<Session | undefined> {
  const source = await store.get(sessionKind, { namespace: metadata.namespace, name: from.session });
  return source && !source.metadata.deletionTimestamp && !isForkDue(source) ? source : undefined;
}

async function snapshotOf(world: World, source: Session, { snapshot, at }: From): Promise<Snapshot | undefined> {
  const { repository, control } = world;
  const ref = refOf(source);
  if (snapshot !== undefined || at !== undefined) return repository.find(ref, { snapshot, at });

  const { phase, placement, sandbox } = source.status;
  if (phase !== "Running" || !placement || !sandbox) return repository.newest(ref);
  try {
    const { id } = await withDeadline(world, snapshotLimitMs, (call) =>
      control(placement.node).snapshot({ sandboxUid: sandbox.uid }, call),
    );
    return await repository.find(ref, { snapshot: id });
  } catch (error) {
    // Its VM has just gone, so the newest is what the source itself carries on from.
    if (hasCode(error, "not_running")) return repository.newest(ref);
    throw error;
  }
}

/** A source that has no history is as its template made it, unless its deletion is what has hidden that history. */
function withoutSnapshot({ session }: From, now: Session | undefined, before: Session | undefined): Outcome {
  if (now && now.metadata.uid === before?.metadata.uid) return { set: { forkedFrom: { session } } };
  const message = `There is no Session ${session} to fork, or it is a fork that is waiting too. This one starts once there is.`;
  return { obstacle: { reason: "SourceNotFound", message } };
}
