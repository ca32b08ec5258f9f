import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Outbound } from "../../protocol/outbound/outbound.ts";
import type { Clock } from "../../resources/clock.ts";
import type { GatewayEvent } from "../../resources/event.ts";
import { Wallet } from "../credentials/wallet.ts";
import { Certificates, mintWith, type Mint } from "./certificates.ts";
import type { Egress, EgressLimits, Gateway } from "./contract.ts";
import { Flow } from "./flow.ts";
import { ignore, reset } from "./http/streams.ts";
import { openBudget } from "./limits.ts";
import { gatewayMetrics } from "./metrics.ts";
import { compilePolicy } from "./policy/policy.ts";
import type { Scope, Services } from "./scope.ts";

export interface GatewayOptions {
  outbound: Outbound;
  limits: EgressLimits;
  clock: Clock;
  logger: Logger;
  metrics: Registry;
}

export function openGateway({ limits, metrics, ...others }: GatewayOptions): Gateway {
  let signer: { cert: string; mint: Mint } | undefined;
  const services: Services = { ...others, metrics: gatewayMetrics(metrics), mint: () => signer?.mint };
  return {
    signWith(authority) {
      if (signer?.cert !== authority.cert) signer = { cert: authority.cert, mint: mintWith(authority) };
    },
    open: (record) => openEgress(services, limits, record),
  };
}

function openEgress(services: Services, limits: EgressLimits, record: (event: GatewayEvent) => void): Egress {
  const { clock, metrics } = services;
  const flows = new Set<Flow>();
  let isClosed = false;
  const scope: Scope = {
    ...services,
    policy: compilePolicy({ rules: [], credentials: [] }),
    wallet: new Wallet(clock),
    budget: openBudget(limits, clock),
    certificates: new Certificates(clock, () => metrics.certificates.inc()),
    record(event) {
      metrics.events.inc({ type: event.type, reason: "reason" in event ? event.reason : "" });
      record({ ...event, at: new Date(clock.now()).toISOString() });
    },
  };
  return {
    accept(to, stream) {
      stream.on("error", ignore);
      if (isClosed || stream.destroyed) {
        reset(stream);
        return;
      }
      const flow = new Flow(to, stream, scope);
      flows.add(flow);
      metrics.connections.inc();
      stream.once("close", () => {
        flows.delete(flow);
        metrics.connections.dec();
      });
      flow.start();
    },
    apply(access) {
      if (isClosed) return;
      scope.policy = compilePolicy(access);
      scope.wallet.hold(access.credentials);
      for (const flow of flows) flow.review();
    },
    close() {
      isClosed = true;
      for (const flow of flows) flow.cut();
      scope.wallet.forget();
    },
  };
}
