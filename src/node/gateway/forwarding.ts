import { once } from "node:events";
import type { Duplex } from "node:stream";
import { sleep } from "../../resources/clock.ts";
import { formatAuthority } from "../../resources/host.ts";
import type { Destination } from "../../resources/network.ts";
import { EchoError } from "../credentials/echo-error.ts";
import { inject, type Injection } from "../credentials/inject.ts";
import { maskFields, maskResponse } from "../credentials/mask-response.ts";
import { maskTunnel } from "../credentials/mask-tunnel.ts";
import type { Masks } from "../credentials/masks.ts";
import { readableRequest } from "../credentials/readable.ts";
import { BadUploadError, itemsOf, MalformedError, type Answer, type Exchange, type Response } from "./http/message.ts";
import { ignore, reset } from "./http/streams.ts";
import type { Dialect, Upstream } from "./http/upstream.ts";
import { decideRequest } from "./policy/decide.ts";
import { printable } from "./policy/denial.ts";
import { closing, failure, malformed, nowInspected, overLimit, responseTo, type Refusal } from "./refusal.ts";
import { splice } from "./relay.ts";
import type { Scope } from "./scope.ts";
import { vet, type Vetted } from "./vet.ts";

/** One request, from its judgement to the last byte of its answer. */
export class Forwarding {
  private readonly to: Destination;
  private readonly scope: Scope;
  private readonly isTls: boolean;
  /** Where its events say it went. */
  private readonly place: Destination & { method: string; path: string };
  private path: string | undefined;
  private credentials: string[] = [];
  private masks: Masks | undefined;
  private hasBrotli = false;
  private readonly releases: (() => void)[] = [];

  constructor(
    private readonly exchange: Exchange,
    private readonly upstream: Upstream,
    { to, scope, dialect }: { to: Destination; scope: Scope; dialect: Dialect },
  ) {
    [this.to, this.scope, this.isTls] = [to, scope, dialect.isTls];
    const { method, target } = exchange.request;
    this.place = { ...to, method: printable(method), path: printable(target.replace(/^\w+:\/\/[^/?]*|[?#].*/gs, "")) };
  }

  async run(): Promise<void> {
    const { limits, requests, newRequests } = this.scope.budget;
    const waitMs = newRequests.book();
    if (waitMs === undefined) {
      const limit = `${limits.requestsPerSecond} requests a second`;
      return this.deny(closing(overLimit(this.to, limit, "SPACE_EGRESS_REQUESTS_PER_SECOND")));
    }
    if (waitMs > 0) await sleep(this.scope.clock, waitMs, this.exchange.signal);
    if (this.exchange.signal.aborted) return;
    const vetted = vet(this.exchange.request, this.to, this.isTls);
    if ("reason" in vetted) return this.deny(vetted);
    const decision = decideRequest(this.scope.policy, this.to, vetted.request.method, vetted.path);
    if (decision.action === "deny") return this.deny(decision);
    if (!requests.take())
      return this.deny(overLimit(this.to, `${requests.most} open requests`, "SPACE_EGRESS_CONNECTIONS"));
    try {
      this.path = vetted.path;
      vetted.request.target = vetted.origin + decision.target;
      await this.forward(vetted);
    } finally {
      requests.give();
      for (const release of this.releases) release();
    }
  }

  /** Cuts it if the sandbox's present access would not let it begin. */
  review(): void {
    if (this.path === undefined || this.exchange.signal.aborted) return;
    const decision = decideRequest(this.scope.policy, this.to, this.exchange.request.method, this.path);
    const credential = this.credentials.find((name) => !this.scope.wallet.supplies(name, this.to.host));
    const masks = this.scope.wallet.masksFor(this.to.host, []);
    if (masks) this.masks?.follow(masks);
    if (decision.action === "deny") this.note("egress.denied", decision);
    else if (credential !== undefined) {
      const message = `SPACE cut a request to ${formatAuthority(this.to)}: the credential ${credential} was withdrawn.`;
      this.scope.record({ type: "credential.refused", ...this.place, credential, message });
    } else if (masks && !this.masks) this.note("egress.denied", nowInspected(this.to));
    else return;
    this.cut();
  }

  cut(): void {
    this.exchange.cut();
  }

  private async forward({ request, upgrades }: Vetted): Promise<void> {
    const { exchange, scope } = this;
    const injection = inject(request, { host: this.to.host, isTls: this.isTls }, scope.wallet.loans);
    const masks = (this.masks = scope.wallet.masksFor(this.to.host, injection.encodings));
    const halt = this.account(injection);
    if (halt) return exchange.respond(responseTo(halt, request));
    request.fields = masks ? readableRequest(injection.fields, this.claimBrotli) : injection.fields;
    const inform = (head: Response) => exchange.inform(masks ? maskFields(head, masks) : head);
    let isAnswered = false;
    try {
      const answer = await this.upstream.send({
        request,
        signal: exchange.signal,
        inform,
        onSent: () => this.noteUse(),
      });
      this.releases.push(answer.release);
      if (answer.tunnel) {
        await this.tunnel(answer, answer.tunnel, upgrades, masks);
        return;
      }
      const defer = (release: () => void) => void this.releases.push(release);
      const tools = { clock: scope.clock, defer, claimBrotli: this.claimBrotli };
      const response = masks ? await maskResponse(answer, masks, tools) : answer;
      isAnswered = true;
      await exchange.respond(response);
      await answer.uploaded;
    } catch (error) {
      if (exchange.signal.aborted) {
        exchange.cut();
        return;
      }
      const refusal = this.explain(error);
      this.note(refusal.status === 502 ? "egress.failed" : "egress.denied", refusal);
      if (isAnswered) throw error;
      await exchange.respond(responseTo(refusal, request));
    }
  }

  private readonly claimBrotli = (): boolean => {
    const { brotliDecoders } = this.scope.budget;
    if (!this.hasBrotli && (this.hasBrotli = brotliDecoders.take())) this.releases.push(() => brotliDecoders.give());
    return this.hasBrotli;
  };

  private explain(error: unknown): Refusal {
    if (error instanceof BadUploadError) return malformed(this.to, error.message);
    if (!(error instanceof EchoError)) return failure(this.to, error);
    const message = `SPACE cut a response from ${formatAuthority(this.to)}: ${error.message}`;
    return { status: 502, reason: "Unmaskable", message };
  }

  /** Records what became of each placeholder, and gives the answer if the request cannot go. */
  private account({ used, withheld, halt }: Injection): Refusal | undefined {
    const { record } = this.scope;
    for (const each of withheld) record({ type: "credential.refused", ...this.place, ...each });
    if (!halt) return void (this.credentials = used);
    const { credential, message, url } = halt;
    if (url === undefined) {
      record({ type: "credential.refused", ...this.place, credential, message });
      return { status: 503, reason: "CredentialUnavailable", message };
    }
    record({ type: "signin.required", ...this.place, credential, message, url });
    return {
      status: 401,
      reason: "SignInRequired",
      message,
      fields: [["X-Space-Sign-In", url.replace(/[^!-~]/g, "")]],
    };
  }

  private noteUse(): void {
    const { method, path } = this.place;
    for (const credential of this.credentials) {
      const message = `Used the credential ${credential} for ${method} ${path} on ${formatAuthority(this.to)}.`;
      this.scope.record({ type: "credential.used", ...this.place, credential, message });
    }
  }

  private async tunnel(answer: Answer, upstream: Duplex, offered: string[], masks: Masks | undefined): Promise<void> {
    const chosen = itemsOf(answer.fields, "upgrade");
    try {
      if (chosen.length === 0 || !chosen.every((protocol) => offered.includes(protocol))) {
        throw new MalformedError("it switched to a protocol that was not asked for");
      }
      const guest = this.exchange.upgrade(masks ? maskFields(answer, masks) : answer);
      splice(
        guest,
        upstream,
        () => this.cut(),
        this.scope.clock,
        masks && maskTunnel(chosen[0] === "websocket", masks),
      );
      await once(guest, "close").catch(ignore);
    } catch (error) {
      reset(upstream);
      throw error;
    }
  }

  private deny(refusal: Refusal): Promise<void> {
    this.note("egress.denied", refusal);
    return this.exchange.respond(responseTo(refusal, this.exchange.request));
  }

  private note(type: "egress.denied" | "egress.failed", { reason, message, rule }: Refusal): void {
    this.scope.record({ type, ...this.place, reason, message, ...(rule && { rule }) });
  }
}
