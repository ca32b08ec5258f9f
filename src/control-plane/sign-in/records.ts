import { createHash } from "node:crypto";
import { sleep, type Clock } from "../../resources/clock.ts";
import type { Credential } from "../../resources/credential.ts";
import { hasCode, SpaceError } from "../../resources/errors.ts";
import { apiVersion } from "../../resources/kind.ts";
import { signInKind, type Holder, type SignIn, type SignInSpec, type SignInStatus } from "../../resources/sign-in.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import { isHeldBy } from "./holders.ts";
import { fingerprintOf, isSpent } from "./tokens.ts";

const credentialLabel = "space.dev/credential";
const mostTries = 32;

export function connects(signIn: SignIn, credential: Credential, { uid }: Holder, nowMs: number): boolean {
  const isCurrent = signIn.spec.credential.fingerprint === fingerprintOf(credential);
  return isCurrent && isHeldBy(signIn, uid) && !isSpent(signIn, nowMs);
}

export async function signInsOf(store: ResourceStore, namespace: string | undefined, credential: string) {
  return (await store.list(signInKind, { namespace, labels: { [credentialLabel]: credential } })).items;
}

/**
 * Undefined if the holder is connected already. Racing callbacks try the same names in the same order, so one wins. A name
 * can also be taken by a sign-in that the holder has left to its forks.
 */
export async function createSignIn(
  store: ResourceStore,
  { credential, holder, tokens }: { credential: Credential; holder: Holder; tokens: SignInSpec["tokens"] },
): Promise<SignIn | undefined> {
  const { namespace, name, uid } = credential.metadata;
  const fingerprint = fingerprintOf(credential);
  const stem = createHash("sha256").update(`${fingerprint} ${holder.uid}`).digest("hex").slice(0, 24);
  const ownerReferences = [{ apiVersion, kind: credential.kind, name, uid }];
  for (let slot = 0; slot < mostTries; slot++) {
    const key = { namespace, name: `${stem}-${slot}` };
    try {
      return await store.create(signInKind, {
        metadata: { ...key, labels: { [credentialLabel]: name }, ownerReferences },
        spec: { credential: { name, uid, fingerprint }, holders: [holder], tokens },
      });
    } catch (error) {
      if (!hasCode(error, "already_exists")) throw error;
    }
    const other = await store.get(signInKind, key);
    if (other && connects(other, credential, holder, Date.parse(tokens.issuedAt))) return undefined;
  }
  throw new SpaceError("conflict", "Forks still hold too many of its earlier sign-ins. Sign some of them out.");
}

/**
 * Applies `change` to what is stored, again if another write comes between. `change` gives undefined to leave it as it is,
 * and a sign-in that is left with no holder and no leaver is deleted. The result is undefined if it has gone.
 */
export async function amend(
  store: ResourceStore,
  { metadata }: SignIn,
  change: (spec: SignInSpec) => SignInSpec | undefined,
): Promise<SignIn | undefined> {
  return retrying(async () => {
    const stored = await store.get(signInKind, metadata);
    if (stored?.metadata.uid !== metadata.uid) return undefined;
    const spec = change(stored.spec);
    if (!spec) return stored;
    if (spec.holders.length > 0 || spec.leavers?.length) return store.update(signInKind, { ...stored, spec });
    await store.delete(signInKind, metadata, { uid: metadata.uid, resourceVersion: stored.metadata.resourceVersion });
    return undefined;
  });
}

export function release(store: ResourceStore, signIn: SignIn, uids: string[]): Promise<SignIn | undefined> {
  return amend(store, signIn, (spec) => ({ ...spec, holders: spec.holders.filter(({ uid }) => !uids.includes(uid)) }));
}

/** The holder is a leaver from now on, until the controller strikes it off. */
export function signOut(store: ResourceStore, signIn: SignIn, uid: string): Promise<SignIn | undefined> {
  return amend(store, signIn, (spec) => {
    const holders = spec.holders.filter((holder) => holder.uid !== uid);
    return holders.length < spec.holders.length
      ? { ...spec, holders, leavers: [...(spec.leavers ?? []), uid] }
      : undefined;
  });
}

/**
 * Whether `accept` takes what is stored in time. It is given undefined once the sign-in has gone. This asks the store,
 * because signing in and out are too rare to be worth a watch in every replica.
 */
export async function untilStored(
  { store, clock }: { store: ResourceStore; clock: Clock },
  { metadata }: SignIn,
  accept: (stored: SignIn | undefined) => boolean,
  { limitMs, signal }: { limitMs: number; signal: AbortSignal },
): Promise<boolean> {
  const untilMs = clock.now() + limitMs;
  const judge = (stored?: SignIn) => accept(stored?.metadata.uid === metadata.uid ? stored : undefined);
  for (let pauseMs = 10; clock.now() < untilMs && !signal.aborted; pauseMs = Math.min(pauseMs * 2, 500)) {
    await sleep(clock, pauseMs, signal);
    if (await store.get(signInKind, metadata).then(judge, () => false)) return true;
  }
  return false;
}

/** Writes status, if it differs from what is stored. */
export async function report(store: ResourceStore, { metadata }: SignIn, status: SignInStatus): Promise<void> {
  await retrying(async () => {
    const stored = await store.get(signInKind, metadata);
    if (stored?.metadata.uid !== metadata.uid) return;
    if (stored.status.delivered === status.delivered && stored.status.message === status.message) return;
    await store.updateStatus(signInKind, { ...stored, status });
  });
}

async function retrying<T>(readAndWrite: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!hasCode(error, "conflict", "not_found") || tries === mostTries) throw error;
    }
  }
}
