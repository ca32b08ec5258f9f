import type { Logger } from "pino";
import type { CredentialSupply, GatewayLoans } from "../../protocol/loans.ts";
import type { Outbound } from "../../protocol/outbound/outbound.ts";
import type { Clock } from "../../resources/clock.ts";
import type { Credential } from "../../resources/credential.ts";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { Session } from "../../resources/session.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import type { Sealer } from "../credentials/sealer.ts";

/** What the API and the controller both need. */
export interface SignInOptions {
  store: ResourceStore;
  sealer: Sealer;
  /** Undefined for a client that has none. A rejection's message may be shown to a guest. */
  clientSecretOf: (credential: Credential) => Promise<string | undefined>;
  outbound: Pick<Outbound, "fetch">;
  signingKey: Buffer;
  publicUrl: () => string | undefined;
  clock: Clock;
}

export interface KeeperOptions extends SignInOptions {
  credentials: Mirror<Credential>;
  sessions: Mirror<Session>;
  sandboxes: Mirror<Sandbox>;
  logger: Logger;
  /** Ends its watch, and a start that is still waiting for the store. */
  signal: AbortSignal;
}

/** The controller's side. By itself it refreshes the tokens of placed sandboxes, and removes those that nobody holds. */
export interface SignIns {
  /**
   * What to lend a placed sandbox for a credential that has `oauth`. It waits for no I/O, and `forMs` runs from now.
   * Undefined while a token is being opened or refreshed: the loan is awaited, and a change follows within seconds.
   */
  supply(credential: Credential, sandbox: Sandbox): Promise<CredentialSupply | undefined>;
  /** Calls `listener` with each placed sandbox whose supply has changed. */
  subscribe(listener: (sandbox: Sandbox) => void): void;
  /** Says that a node has put these in force, which is what a person who has just signed in or out waits for. */
  lent(credentials: GatewayLoans["credentials"]): void;
  /** Gives a fork its source's sign-ins. Once it has settled, `supply` knows. Safe to run twice. */
  share(source: Session, fork: Session): Promise<void>;
  /** Settles once each refresh that is under way has been stored, or cannot be. */
  stop(): Promise<void>;
}
