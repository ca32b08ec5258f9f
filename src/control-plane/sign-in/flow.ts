import { randomPKCECodeVerifier, randomState } from "openid-client";
import { credentialKind, type Credential } from "../../resources/credential.ts";
import type { Coordination } from "../../storage/coordination/coordination.ts";
import type { EventLog } from "../events/event-log.ts";
import { Attempts } from "./attempts.ts";
import type { SignInOptions } from "./contract.ts";
import { canHold, readHolder } from "./holders.ts";
import type { Links, Subject } from "./links.ts";
import { pages, type Page } from "./pages.ts";
import { Providers } from "./providers.ts";
import { connects, createSignIn, signInsOf, untilStored } from "./records.ts";
import { fingerprintOf, sealTokens } from "./tokens.ts";

export interface FlowOptions extends SignInOptions {
  coordination: Coordination;
  events: Pick<EventLog, "append">;
}

/** For each holder and credential. A guest has the link, and each use of it costs an entry in Redis. */
const beginnings = { perSecond: 0.2, burst: 20 };
const deliveryLimitMs = 10_000;

/** A person's way to a provider and back. Any replica can take either step, and neither has an API key. */
export class Flow {
  private readonly attempts: Attempts;
  private readonly providers: Providers;

  constructor(
    private readonly options: FlowOptions,
    private readonly links: Links,
  ) {
    this.attempts = new Attempts(options.coordination, options.signingKey);
    this.providers = new Providers(options);
  }

  /** Where to send the person, or why not. */
  async begin(token: string): Promise<{ location: string } | Page> {
    const subject = await this.links.read(token);
    if (typeof subject === "string") return pages[subject];
    const bucket = `sign-in:${subject.holder.uid}:${subject.credential}`;
    if ((await this.options.coordination.take(bucket, beginnings)) > 0) return pages.tooOften;
    const credential = await this.check(subject);
    if ("title" in credential) return credential;
    const redirectUri = this.links.redirectUri(credential);
    if (redirectUri === undefined) return pages.noPublicUrl;

    const attempt = { subject, redirectUri, state: randomState(), verifier: randomPKCECodeVerifier() };
    const location = await (await this.providers.of(credential)).authorizationUrl(attempt);
    await this.attempts.keep(attempt);
    return { location };
  }

  /** `at` is what the callback's path names, and `answer` its query. `signal` ends only the wait for the node. */
  async finish(
    at: { tenant: string; credential: string },
    answer: URLSearchParams,
    signal: AbortSignal,
  ): Promise<Page> {
    const { store, sealer, events, clock } = this.options;
    const attempt = await this.attempts.take(answer.get("state") ?? "");
    if (attempt?.subject.tenant !== at.tenant || attempt.subject.credential !== at.credential)
      return pages.unknownAttempt;
    if (answer.get("error") === "access_denied") return pages.declined;
    const { subject } = attempt;
    const credential = await this.check(subject);
    if ("title" in credential) return credential;

    const provider = await this.providers.of(credential);
    const tokens = await sealTokens(sealer, subject, await provider.exchange(attempt, answer));
    const signIn = await createSignIn(store, { credential, holder: subject.holder, tokens });
    if (!signIn) return pages.alreadyConnected(subject);

    const patience = { limitMs: deliveryLimitMs, signal };
    // The event comes after the wait, since whoever follows events will try the request again at once.
    const isDelivered = await untilStored(
      this.options,
      signIn,
      (stored) => stored?.status.delivered === true,
      patience,
    );
    const event = { at: new Date(clock.now()).toISOString(), message: `Signed in to ${subject.credential}.` };
    await events.append(subject.holder.uid, [{ type: "signin.completed", ...event, credential: subject.credential }]);
    return pages.connected(subject, credential.spec.hosts, isDelivered);
  }

  /** The credential, if all is as it was when the link was made. A link never replaces an account: the guest has it. */
  private async check(subject: Subject): Promise<Credential | Page> {
    const { store, clock } = this.options;
    const { tenant, holder, credential: name } = subject;
    const [owner, credential, signIns] = await Promise.all([
      readHolder(store, tenant, holder),
      store.get(credentialKind, { namespace: tenant, name }),
      signInsOf(store, tenant, name),
    ]);
    if (!canHold(owner, holder)) return pages.holderGone(subject);
    if (!credential || !owner?.spec.credentials?.includes(name)) return pages.credentialGone(subject);
    if (fingerprintOf(credential) !== subject.fingerprint) return pages.credentialChanged(subject);
    const isConnected = signIns.some((signIn) => connects(signIn, credential, holder, clock.now()));
    return isConnected ? pages.alreadyConnected(subject) : credential;
  }
}
