import {
  credentialLoanMs,
  type CredentialLoan,
  type CredentialSupply,
  type GatewayLoans,
} from "../../../protocol/loans.ts";
import type { Clock } from "../../../resources/clock.ts";

const lapsed: CredentialSupply = {
  state: "unavailable",
  message: "The control plane has not renewed it on this node. Try again shortly.",
};

/** The credentials that the controller has lent to this node. A value is forgotten as soon as its time is up. */
export class Borrowings {
  /** In PEM. Undefined until the first loan. */
  rootCertificate: string | undefined;
  private bySandbox = new Map<string, CredentialLoan[]>();
  /** Undefined while no loan runs. */
  private sinceMs: number | undefined;
  private timers: (() => void)[] = [];
  private readonly listeners = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  of(sandboxUid: string): CredentialLoan[] {
    return this.bySandbox.get(sandboxUid) ?? [];
  }

  /** Gives the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Credentials that come too late, or after newer ones, change nothing. The controller then lends again. */
  accept({ authority, credentials, sinceMs = -Infinity }: GatewayLoans): void {
    this.rootCertificate = authority.root;
    const leftMs = credentialLoanMs - Math.max(this.clock.now() - sinceMs, 0);
    if (leftMs > 0 && sinceMs >= (this.sinceMs ?? -Infinity)) {
      this.close();
      this.bySandbox = new Map(Object.entries(credentials));
      this.sinceMs = sinceMs;
      this.scheduleLapses(leftMs);
    }
    this.announce();
  }

  close(): void {
    for (const cancel of this.timers.splice(0)) cancel();
    this.bySandbox.clear();
  }

  private scheduleLapses(leftMs: number): void {
    const lifeOf = ({ supply }: CredentialLoan) =>
      supply.state === "ready" ? Math.min(supply.forMs ?? leftMs, leftMs) : Infinity;
    const lives = new Set([...this.bySandbox.values()].flat().map(lifeOf).filter(Number.isFinite)).add(leftMs);
    this.timers = [...lives].map((lifeMs) =>
      this.clock.after(lifeMs, () => {
        if (lifeMs === leftMs) this.sinceMs = undefined;
        this.lapse((loan) => lifeOf(loan) <= lifeMs);
      }),
    );
  }

  private lapse(isOver: (loan: CredentialLoan) => boolean): void {
    for (const [uid, loans] of this.bySandbox) {
      this.bySandbox.set(
        uid,
        loans.map((loan) => (isOver(loan) ? { ...loan, supply: lapsed } : loan)),
      );
    }
    this.announce();
  }

  private announce(): void {
    for (const listener of this.listeners) listener();
  }
}
