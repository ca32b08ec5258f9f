import { credentialLoanMs } from "../../protocol/loans.ts";
import { nodeRenewalSeconds } from "../../storage/kubernetes/node-lease.ts";

/** A node may be cut off a whole renewal after its last one, and uses its credentials for a loan's length from then. */
export const leastNodeLostSeconds = nodeRenewalSeconds + credentialLoanMs / 1000;
