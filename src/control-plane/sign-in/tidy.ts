import { credentialKind, type Credential } from "../../resources/credential.ts";
import type { SignIn } from "../../resources/sign-in.ts";
import type { KeeperOptions } from "./contract.ts";
import { canHold, readHolder } from "./holders.ts";
import { amend, release } from "./records.ts";
import { fingerprintOf } from "./tokens.ts";

type View = Pick<KeeperOptions, "store" | "credentials" | "sessions" | "sandboxes">;

// A mirror may lag behind a new sign-in, so each of these asks the store before it removes anything.

/** The credential that the sign-in was made for. If that has gone or changed, so has the sign-in when this settles. */
export async function credentialOrRemove(
  { store, credentials }: View,
  signIn: SignIn,
): Promise<Credential | undefined> {
  const { name, fingerprint } = signIn.spec.credential;
  const key = { namespace: signIn.metadata.namespace, name };
  const ifSame = (found: Credential | undefined) => (found && fingerprintOf(found) === fingerprint ? found : undefined);
  const credential = ifSame(credentials.get(key)) ?? ifSame(await store.get(credentialKind, key));
  if (!credential) await amend(store, signIn, (spec) => ({ ...spec, holders: [] }));
  return credential;
}

/** The sign-in without the holders that have gone, or undefined if it went with the last. */
export async function withLiveHolders(
  { store, sessions, sandboxes }: View,
  signIn: SignIn,
): Promise<SignIn | undefined> {
  const { namespace } = signIn.metadata;
  const gone: string[] = [];
  for (const holder of signIn.spec.holders) {
    const seen = (holder.kind === "Session" ? sessions : sandboxes).get({ namespace, name: holder.name });
    if (!canHold(seen, holder) && !canHold(await readHolder(store, namespace, holder), holder)) gone.push(holder.uid);
  }
  return gone.length === 0 ? signIn : release(store, signIn, gone);
}
