import { hasCode, SpaceError } from "../../../resources/errors.ts";
import { sandboxKind, type Sandbox, type SandboxSpec } from "../../../resources/sandbox.ts";
import type { Session } from "../../../resources/session.ts";
import type { SnapshotInfo } from "../../../resources/snapshot.ts";
import type { NewResource } from "../../../storage/store/store.ts";
import type { World } from "../world.ts";
import { nextRun, refOf, sandboxFor, storesAlike } from "./binding.ts";
import type { Outcome } from "./status.ts";

export async function start(world: World, session: Session): Promise<Outcome> {
  const { repository, keys } = world;
  const ref = refOf(session);
  await keys.require(ref.tenant);
  // The run before has ended or been fenced, so what is newest does not depend on the claim.
  const [newest] = await Promise.all([repository.newest(ref), repository.claim(ref, nextRun(session))]);
  if (!newest && session.status.hasHistory) {
    const remedy = "Put the blob store back as it was and resume it, or delete the session.";
    throw new SpaceError("snapshot_not_found", `The blob store no longer holds any of its snapshots. ${remedy}`);
  }
  return launch(world, session, newest?.info);
}

/** Makes the sandbox of the next run, whose claim has been made. */
export async function launch(world: World, session: Session, newest: SnapshotInfo | undefined): Promise<Outcome> {
  const { metadata, spec, status } = session;
  const source = spec.from && world.sessions.get({ namespace: metadata.namespace, name: spec.from.session });
  const near = (status.placement ?? source?.status.placement)?.node;
  const sandbox = await createOrAdopt(world, sandboxFor(session, newest, near));
  const { name, uid } = sandbox.metadata;
  return { set: { run: nextRun(session), sandbox: { name, uid } }, sandbox };
}

async function createOrAdopt({ store }: World, wanted: NewResource<SandboxSpec>): Promise<Sandbox> {
  try {
    return await store.create(sandboxKind, wanted);
  } catch (error) {
    if (!hasCode(error, "already_exists")) throw error;
  }
  const found = await store.get(sandboxKind, wanted.metadata);
  const isUsable = found && !found.metadata.deletionTimestamp;
  if (isUsable && (found.status.placement || storesAlike(found.spec, wanted.spec))) return found;

  // It is from before a rewind or a change of the spec, or somebody else's. It has never had a VM.
  if (isUsable) await store.delete(sandboxKind, found.metadata, found.metadata);
  throw new SpaceError("conflict", `The Sandbox ${wanted.metadata.name} is in the way until it has gone.`);
}
