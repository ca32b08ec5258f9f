import type { Gateway } from "../node/gateway/contract.ts";
import { defaultEgressLimits as defaults } from "../node/gateway/limits.ts";
import { openGateway, type GatewayOptions } from "../node/gateway/open.ts";
import type { Settings } from "./settings.ts";

export function gatewayOf({ egressLimits }: Settings, wiring: Omit<GatewayOptions, "limits">): Gateway {
  const {
    connections = defaults.connections,
    connectionsPerSecond = defaults.connectionsPerSecond,
    requestsPerSecond = defaults.requestsPerSecond,
  } = egressLimits;
  return openGateway({ ...wiring, limits: { connections, connectionsPerSecond, requestsPerSecond } });
}
