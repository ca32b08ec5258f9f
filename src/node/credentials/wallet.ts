import { LRUCache } from "lru-cache";
import type { CredentialLoan } from "../../protocol/loans.ts";
import type { Clock } from "../../resources/clock.ts";
import { hostMatches } from "../../resources/host.ts";
import { formsOf, spellingsOf } from "./forms.ts";
import { Masks } from "./masks.ts";

/** A host may still echo a value after it has been rotated or withdrawn. */
const rememberMs = 10 * 60_000;
const mostRetired = 16;
const mostEncodings = 4;

interface Secret {
  value: string;
  hosts: string[];
  forms: string[];
}

function isSame(secret: Secret, other: Omit<Secret, "forms">): boolean {
  return secret.value === other.value && secret.hosts.join() === other.hosts.join();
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
    const before = this.secrets;
    const secrets = loans.flatMap(({ hosts, supply }) => {
      if (supply.state !== "ready") return [];
      const { value } = supply;
      return before.find((old) => isSame(old, { value, hosts })) ?? { value, hosts, forms: formsOf(value) };
    });
    const isGone = (old: Secret) => !secrets.some((secret) => isSame(old, secret));
    const leaving = before.filter(isGone).map((secret) => ({ ...secret, untilMs: nowMs + rememberMs }));
    const staying = this.retired.filter((secret) => secret.untilMs > nowMs && isGone(secret));
    const hostsOf = (held: CredentialLoan[]) => held.flatMap(({ hosts }) => hosts).join();
    const hasChanged =
      leaving.length > 0 ||
      staying.length < this.retired.length ||
      secrets.some((secret) => !before.includes(secret)) ||
      hostsOf(loans) !== hostsOf(this.loans);
    if (hasChanged) this.byHost.clear();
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
    const isForHost = ({ hosts }: { hosts: string[] }) => hosts.some((pattern) => hostMatches(pattern, host));
    const secrets = [...this.secrets, ...this.retired].filter(isForHost);
    const forms = [...secrets.flatMap((secret) => secret.forms), ...latest.flatMap(spellingsOf)];
    // Even with no secret yet, since one may come while the response is open.
    const masks = secrets.length > 0 || this.loans.some(isForHost) ? new Masks(forms) : undefined;
    this.byHost.set(host, { masks, encodings: latest });
    return masks;
  }

  forget(): void {
    [this.loans, this.secrets, this.retired] = [[], [], []];
    this.byHost.clear();
  }
}
