import { LRUCache } from "lru-cache";
import type { CredentialLoan } from "../../protocol/loans.ts";
import type { Clock } from "../../resources/clock.ts";
import { hostMatches } from "../../resources/host.ts";
import { formsOf, Masks, spellingsOf } from "./masks.ts";

/** A host may still echo a value after it has been rotated or withdrawn. */
const rememberMs = 10 * 60_000;
const mostRetired = 16;
const mostEncodings = 4;

interface Secret {
  value: string;
  hosts: string[];
}

/** One sandbox's credentials, and what to mask for each host. */
export class Wallet {
  loans: CredentialLoan[] = [];
  private secrets: Secret[] = [];
  private retired: (Secret & { untilMs: number })[] = [];
  private readonly byHost = new LRUCache<string, { masks: Masks | undefined; encodings: string[] }>({ max: 64 });

  constructor(private readonly clock: Clock) {}

  hold(loans: CredentialLoan[]): void {
    const nowMs = this.clock.now();
    const secrets = loans.flatMap(({ hosts, supply }) =>
      supply.state === "ready" ? { value: supply.value, hosts } : [],
    );
    const isGone = (old: Secret) =>
      !secrets.some(({ value, hosts }) => value === old.value && hosts.join() === old.hosts.join());
    const leaving = this.secrets.filter(isGone).map((secret) => ({ ...secret, untilMs: nowMs + rememberMs }));
    const staying = this.retired.filter((secret) => secret.untilMs > nowMs && isGone(secret));
    if (leaving.length > 0 || secrets.length !== this.secrets.length || staying.length < this.retired.length) {
      this.byHost.clear();
    }
    [this.loans, this.secrets, this.retired] = [loans, secrets, [...leaving, ...staying].slice(0, mostRetired)];
  }

  /** Whether the credential could be sent to the host now. A rotation does not change that. */
  supplies(credential: string, host: string): boolean {
    const loan = this.loans.find(({ name }) => name === credential);
    return loan?.supply.state === "ready" && loan.hosts.some((pattern) => hostMatches(pattern, host));
  }

  /** Covers every secret that the host may have been sent, also before a pause or a fork, and these `encodings`. */
  masksFor(host: string, encodings: string[]): Masks | undefined {
    const known = this.byHost.get(host);
    if (known && encodings.every((encoding) => known.encodings.includes(encoding))) return known.masks;
    const latest = [...new Set([...encodings, ...(known?.encodings ?? [])])].slice(0, mostEncodings);
    const secrets = [...this.secrets, ...this.retired].filter(({ hosts }) =>
      hosts.some((each) => hostMatches(each, host)),
    );
    const forms = [...secrets.flatMap(({ value }) => formsOf(value)), ...latest.flatMap(spellingsOf)];
    const masks = forms.length > 0 ? new Masks(forms) : undefined;
    this.byHost.set(host, { masks, encodings: latest });
    return masks;
  }

  forget(): void {
    [this.loans, this.secrets, this.retired] = [[], [], []];
    this.byHost.clear();
  }
}
