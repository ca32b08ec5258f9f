import type { GatewayLoans } from "../../protocol/loans.ts";
import { keyOf, type ObjectKey } from "../../resources/kind.ts";
import type { SignIn } from "../../resources/sign-in.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { Roster } from "./roster.ts";

/** The new sign-ins whose person is still waiting to hear that a node has the token. */
export class Arrivals {
  private readonly awaited = new Map<string, { signIn: SignIn; isLent: boolean }>();

  constructor(
    signIns: Mirror<SignIn>,
    private readonly roster: Roster,
  ) {
    signIns.subscribe((key, current, previous) => {
      const isLent = current?.metadata.uid === previous?.metadata.uid && this.awaited.get(keyOf(key))?.isLent === true;
      if (current && !current.status.delivered) this.awaited.set(keyOf(key), { signIn: current, isLent });
      else this.awaited.delete(keyOf(key));
    });
  }

  isDelivered(key: ObjectKey): boolean {
    return this.awaited.get(keyOf(key))?.isLent ?? true;
  }

  /** Gives the sign-ins whose token is among what a node has put in force. */
  lent(credentials: GatewayLoans["credentials"], tokenOf: (signIn: SignIn) => string | undefined): SignIn[] {
    const delivered = [...this.awaited.values()].filter(({ signIn }) => {
      const loans = this.roster.usersOf(signIn).flatMap(({ metadata }) => credentials[metadata.uid] ?? []);
      return loans.some(({ supply }) => supply.state === "ready" && supply.value === tokenOf(signIn));
    });
    for (const entry of delivered) entry.isLent = true;
    return delivered.map(({ signIn }) => signIn);
  }
}
