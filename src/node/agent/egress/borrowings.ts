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

interface Held {
  loan: CredentialLoan;
  cancelLapse?: () => void;
}

/** The credentials that the controller has lent to this node. A value is forgotten as soon as its time is up. */
export class Borrowings {
  /** In PEM. Undefined until the first loan. */
  rootCertificate: string | undefined;
  /** By sandbox, and then by name. */
  private readonly held = new Map<string, Map<string, Held>>();
  private newestMs = -Infinity;
  private readonly listeners = new Set<() => void>();

  constructor(private readonly clock: Clock) {}

  of(sandboxUid: string): CredentialLoan[] {
    return [...(this.held.get(sandboxUid)?.values() ?? [])].map(({ loan }) => loan);
  }

  /** Gives the function that unsubscribes. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Credentials that come too late, or after newer ones, change nothing. The controller then lends again. */
  accept({ authority, credentials, sinceMs = -Infinity }: GatewayLoans): void {
    this.rootCertificate = authority.root;
    const nowMs = this.clock.now();
    const leftMs = credentialLoanMs - Math.max(nowMs - sinceMs, 0);
    const wasSetBack = nowMs < this.newestMs;
    if (leftMs > 0 && (sinceMs >= this.newestMs || wasSetBack)) {
      this.newestMs = sinceMs;
      for (const uid of this.held.keys()) if (!Object.hasOwn(credentials, uid)) this.forgetAll(uid);
      for (const [uid, loans] of Object.entries(credentials)) for (const loan of loans) this.hold(uid, loan, leftMs);
    }
    this.announce();
  }

  /** For a credential that a sandbox no longer names. If it is named again, it must be lent again. */
  forget(sandboxUid: string, name: string): void {
    const byName = this.held.get(sandboxUid);
    byName?.get(name)?.cancelLapse?.();
    byName?.delete(name);
  }

  close(): void {
    for (const uid of this.held.keys()) this.forgetAll(uid);
  }

  private forgetAll(sandboxUid: string): void {
    for (const { name } of this.of(sandboxUid)) this.forget(sandboxUid, name);
    this.held.delete(sandboxUid);
  }

  private hold(sandboxUid: string, loan: CredentialLoan, leftMs: number): void {
    const byName = this.held.get(sandboxUid) ?? new Map<string, Held>();
    const held: Held = { loan };
    byName.get(loan.name)?.cancelLapse?.();
    this.held.set(sandboxUid, byName.set(loan.name, held));
    if (loan.supply.state !== "ready") return;
    held.cancelLapse = this.clock.after(Math.min(loan.supply.forMs ?? leftMs, leftMs), () => {
      byName.set(loan.name, { loan: { ...loan, supply: lapsed } });
      this.announce();
    });
  }

  private announce(): void {
    for (const listener of this.listeners) listener();
  }
}
