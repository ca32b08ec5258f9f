import { credentialKind, type Credential } from "../../resources/credential.ts";
import { SpaceError } from "../../resources/errors.ts";
import type { ObjectKey } from "../../resources/kind.ts";
import type { Holder, SignIn, SignInReply } from "../../resources/sign-in.ts";
import { Flow, type FlowOptions } from "./flow.ts";
import { isHeldBy, readHolder } from "./holders.ts";
import { Links, noPublicUrl } from "./links.ts";
import { connects, signInsOf, signOut, untilStored } from "./records.ts";

/** Longer than a loan, so that a node which is out of reach has stopped using the token by then. */
const signOutLimitMs = 45_000;

/** The API's side of sign-ins. */
export class SignInDesk {
  readonly flow: Flow;
  private readonly links: Links;

  constructor(private readonly options: FlowOptions) {
    this.links = new Links(options);
    this.flow = new Flow(options, this.links);
  }

  /** One item for each OAuth credential that the session or sandbox names. */
  async list(kind: Holder["kind"], key: ObjectKey): Promise<SignInReply[]> {
    const { holder, names } = await this.find(kind, key);
    const credentials = await Promise.all(
      names.map((name) => this.options.store.get(credentialKind, { ...key, name })),
    );
    const clients = credentials.flatMap((credential) => (credential?.spec.oauth ? [credential] : []));
    return Promise.all(clients.map((credential) => this.describe(credential, holder)));
  }

  /** Settles once no node can use the token for this holder. Forks that share the sign-in keep it. Safe to call twice. */
  async signOut(kind: Holder["kind"], key: ObjectKey, credential: string, signal: AbortSignal): Promise<void> {
    const { holder, names } = await this.find(kind, key);
    const signIns = await signInsOf(this.options.store, key.namespace, credential);
    const held = signIns.filter((signIn) => mayReach(signIn, holder));
    if (held.length === 0 && !names.includes(credential)) {
      throw new SpaceError("not_found", `The ${kind.toLowerCase()} ${key.name} has no credential ${credential}.`);
    }
    await Promise.all(held.map((signIn) => this.leave(signIn, holder, signal)));
  }

  private async leave(signIn: SignIn, holder: Holder, signal: AbortSignal): Promise<void> {
    await signOut(this.options.store, signIn, holder.uid);
    const hasLeft = (stored?: SignIn) => !stored || !mayReach(stored, holder);
    if (await untilStored(this.options, signIn, hasLeft, { limitMs: signOutLimitMs, signal })) return;
    const fault = `no controller has passed it on within ${signOutLimitMs / 1000} s`;
    throw new SpaceError("timeout", `The sign-out is stored, but ${fault}. Send the request again to wait longer.`);
  }

  private async find(kind: Holder["kind"], { namespace, name }: ObjectKey) {
    const object = await readHolder(this.options.store, namespace, { kind, name });
    if (!object) throw new SpaceError("not_found", `There is no ${kind.toLowerCase()} ${name}.`);
    if ("session" in object.spec && object.spec.session) {
      throw new SpaceError("conflict", `Its sign-ins belong to the session ${object.spec.session.name}. Ask that.`);
    }
    return { holder: { kind, name, uid: object.metadata.uid }, names: [...new Set(object.spec.credentials)] };
  }

  private async describe(credential: Credential, holder: Holder): Promise<SignInReply> {
    const { store, clock } = this.options;
    const { namespace, name } = credential.metadata;
    const common = { credential: name, redirectUri: this.links.redirectUri(credential) };
    const signIn = (await signInsOf(store, namespace, name)).find((each) =>
      connects(each, credential, holder, clock.now()),
    );
    if (!signIn) {
      const url = await this.links.signInUrl(credential, holder);
      return { ...common, state: "Pending", url, message: url === undefined ? noPublicUrl : undefined };
    }
    return {
      ...common,
      state: "Connected",
      signedInAt: signIn.metadata.creationTimestamp,
      sharedWith: signIn.spec.holders.filter(({ uid }) => uid !== holder.uid).map((other) => other.name),
      message: signIn.status.message,
    };
  }
}

/** Whether the token may be on the holder's node. */
function mayReach(signIn: SignIn, { uid }: Holder): boolean {
  return isHeldBy(signIn, uid) || (signIn.spec.leavers?.includes(uid) ?? false);
}
