/** How long a node may use a credential without hearing from the controller. Failover waits longer. */
export const credentialLoanMs = 30_000;

/** In PEM. */
export interface AuthorityLoan {
  /** The installation's one root, which every guest trusts. */
  root: string;
  /** A short-lived intermediate of that root, for this node alone. */
  cert: string;
  key: string;
}

export type CredentialSupply =
  /** `forMs` is set if the value itself expires sooner than the loan. */
  | { state: "ready"; value: string; forMs?: number | undefined }
  | { state: "signIn"; url: string }
  /** The message reaches the guest. */
  | { state: "unavailable"; message: string };

export interface CredentialLoan {
  name: string;
  env?: string | undefined;
  /** Empty if the credential does not exist. */
  hosts: string[];
  headers?: string[] | undefined;
  supply: CredentialSupply;
}

/** What a node's gateway is lent. */
export interface GatewayLoans {
  authority: AuthorityLoan;
  /** By the uid of each sandbox on the node that names any. What is neither here nor awaited is withdrawn. */
  credentials: Record<string, CredentialLoan[]>;
  /** By the same uids: the names of which there is no news yet. The last loan of each runs on unrenewed. */
  awaited?: Record<string, string[]> | undefined;
  /**
   * The `nowMs` of the node's last answer, from which the credentials' time runs. A call that was held up on its way
   * therefore lends for no longer, and the two clocks need not agree. Without it, no value is used.
   */
  sinceMs?: number | undefined;
}
