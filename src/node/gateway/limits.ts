import type { EgressLimits } from "./contract.ts";

export const defaultEgressLimits: EgressLimits = {
  connections: 256,
  connectionsPerSecond: 100,
  requestsPerSecond: 500,
};
