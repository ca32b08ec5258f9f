import { hasCode } from "../../../resources/errors.ts";
import { sandboxKind, type Sandbox } from "../../../resources/sandbox.ts";
import { sessionKind, type Session } from "../../../resources/session.ts";
import { quotasOf, tenantKind } from "../../../resources/tenant.ts";
import type { WorkQueue } from "../../../storage/store/work-queue.ts";
import { Groups } from "../groups.ts";
import { isCordoned } from "../nodes.ts";
import { SharedReads } from "../shared-reads.ts";
import type { Reconciler, World } from "../world.ts";
import { nextRun, sandboxName, storesAlike } from "./binding.ts";
import { deleteSandboxes } from "./lifetime.ts";
import { nextStep, type Facts, type Step } from "./next-step.ts";
import { isAboutKey, isAboutSnapshot, obstacleOf } from "./obstacles.ts";
import { retryAtMs } from "./retries.ts";
import { statusAfter, type Outcome } from "./status.ts";
import { needsKey, needsStorage, take } from "./steps.ts";
import { queueOnChanges } from "./triggers.ts";
import { deadlineMs } from "./wishes.ts";

/** For what no watch is sure to report: a sandbox that the mirror has not shown, or a key that would not unwrap. */
const lookAgainMs = 5000;

export function sessionReconciler(world: World, queue: WorkQueue): Reconciler {
  const { store, clock, sessions, sandboxes, keys, admissions, holdings } = world;
  const bound = new Groups(
    sandboxes,
    ({ metadata, spec }) => spec.session && `${metadata.namespace}/${spec.session.uid}`,
  );
  const currentTenants = new SharedReads(store, tenantKind);
  /** Versions that are known to be stale. Their step would do no harm a second time, but would delay the next. */
  const superseded = new WeakSet<Session>();
  queueOnChanges(world, queue);

  function wake(session: Session, nowMs: number, mustLookAgain: boolean): void {
    const waits = [deadlineMs(session), retryAtMs(session)]
      .map((atMs = 0) => atMs - nowMs)
      .filter((waitMs) => waitMs > 0);
    const soonest = Math.min(...waits, mustLookAgain ? lookAgainMs : Infinity);
    if (soonest < Infinity) queue.addAfter(session.metadata, soonest);
  }

  async function record(session: Session, outcome: Outcome, { sandbox }: Facts): Promise<void> {
    const holding = holdings.of(session.metadata.namespace ?? "");
    const status = statusAfter(session, outcome, { sandbox, holding, nowMs: clock.now() });
    if (admissions.has(session)) status.timeline ??= 1;
    if (storesAlike(status, session.status)) return;
    const written = await store.updateStatus(sessionKind, { ...session, status });
    if (written.metadata.resourceVersion !== session.metadata.resourceVersion) superseded.add(session);
  }

  /** Undefined if it is within its tenant's quota, which may have been written just before it. */
  async function refusalOf(session: Session): Promise<Outcome | undefined> {
    const quota = quotasOf(
      await currentTenants.get({ name: session.metadata.namespace ?? "" }),
      world.defaultQuotas,
    ).sessions;
    if (admissions.admit(session, quota)) return undefined;
    const message = `The tenant's quota on sessions is ${String(quota)}, which leaves no room for 1 more. Delete a session, or have the quota raised.`;
    return { obstacle: { reason: "QuotaExceeded", message } };
  }

  async function advance(session: Session, step: Step, facts: Facts): Promise<void> {
    const needsAdmission = !admissions.has(session) && (needsKey(step) || step.do === "report");
    const refusal = needsAdmission ? await refusalOf(session) : undefined;
    if (refusal) return record(session, refusal, facts);
    if (needsKey(step) && !keys.stateOf(session.metadata.namespace ?? "")) return;

    const outcome = await take(step, world, session, facts).catch(async (error: unknown) => {
      if (!needsStorage(step) || hasCode(error, "conflict", "not_found") || world.signal.aborted) throw error;
      await record(session, obstacleOf(session, error), facts);
      if (isAboutKey(error)) wake(session, facts.nowMs, true);
      else if (!isAboutSnapshot(error)) throw error;
    });
    if (outcome) await record(session, outcome, facts);
  }

  return async (key) => {
    const session = sessions.get(key);
    if (!session || superseded.has(session)) return;
    const owned = bound.of(`${key.namespace}/${session.metadata.uid}`);
    const held = session.status.sandbox;
    const mirrored = owned.find(({ metadata }) => metadata.uid === held?.uid);
    const facts = await factsOf(world, session, mirrored);
    const step = nextStep(session, facts);
    wake(session, facts.nowMs, facts.sandbox !== mirrored);

    await deleteSandboxes(world, spent(owned, session, step));
    await advance(session, step, facts);
  };
}

async function factsOf(
  { store, nodes, clock }: World,
  { metadata, status }: Session,
  mirrored: Sandbox | undefined,
): Promise<Facts> {
  const held = status.sandbox;
  // Giving a sandbox up for gone cannot be undone, so a mirror that may trail is not enough.
  const found =
    mirrored ?? (held && (await store.get(sandboxKind, { namespace: metadata.namespace, name: held.name })));
  const sandbox = found?.metadata.uid === held?.uid ? found : undefined;
  const node = sandbox?.status.placement?.node;
  return { sandbox, nowMs: clock.now(), nodeIsCordoned: node !== undefined && isCordoned(nodes.get({ name: node })) };
}

/** The sandboxes whose outcome is in the session's status, and those that were made for a run that did not begin. */
function spent(owned: Sandbox[], session: Session, step: Step): Sandbox[] {
  const next = step.do === "start" || step.do === "fork" ? sandboxName(session, nextRun(session)) : undefined;
  const kept = step.do === "release" ? undefined : session.status.sandbox?.uid;
  return owned.filter(({ metadata }) => !metadata.deletionTimestamp && metadata.uid !== kept && metadata.name !== next);
}
