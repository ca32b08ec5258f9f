import { Counter, Gauge, type Registry } from "prom-client";

export type GatewayMetrics = ReturnType<typeof gatewayMetrics>;

/** No label holds anything that a guest or a tenant chose. */
export function gatewayMetrics(registry: Registry) {
  const registers = [registry];
  return {
    connections: new Gauge({
      name: "space_gateway_connections",
      help: "Connections that guests have open to the gateway.",
      registers,
    }),
    events: new Counter({
      name: "space_gateway_events_total",
      help: "Connections and requests that were allowed, denied or failed, and uses of credentials.",
      labelNames: ["type", "reason"],
      registers,
    }),
    requests: new Counter({
      name: "space_gateway_requests_total",
      help: "HTTP requests that the gateway inspected.",
      registers,
    }),
    certificates: new Counter({
      name: "space_gateway_certificates_total",
      help: "Certificates that were minted for guests.",
      registers,
    }),
  };
}
