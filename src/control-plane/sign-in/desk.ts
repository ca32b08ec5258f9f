import { credentialKind, type Credential } from "../../resources/credential.ts";
import { SpaceError } from "../../resources/errors.ts";
import type { ObjectKey } from "../../resources/kind.ts";
import type { Holder, SignInReply } from "../../resources/sign-in.ts";
import { Flow, type FlowOptions } from "./flow.ts";
import { isHeldBy, readHolder } from "./holders.ts";
import { Links, noPublicUrl } from "./links.ts";
import { connects, release, signInsOf } from "./records.ts";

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

  /** Forks that share the sign-in keep it. Safe to call twice. */
  async signOut(kind: Holder["kind"], key: ObjectKey, credential: string): Promise<void> {
    const { store } = this.options;
    const { holder, names } = await this.find(kind, key);
    const held = (await signInsOf(store, key.namespace, credential)).filter((signIn) => isHeldBy(signIn, holder.uid));
    if (held.length === 0 && !names.includes(credential)) {
      throw new SpaceError("not_found", `The ${kind.toLowerCase()} ${key.name} has no credential ${credential}.`);
    }
    await Promise.all(held.map((signIn) => release(store, signIn, [holder.uid])));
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
