import type { Registry } from "prom-client";
import type { Scope } from "../../../resources/api-key.ts";
import type { Clock } from "../../../resources/clock.ts";
import type { Services } from "../services/services.ts";

/** What handlers work with. They read it only when they run, so routes can be described without one. */
export interface Context extends Services {
  clock: Clock;
  metrics: Registry;
  isReady: () => boolean;
}

declare module "fastify" {
  interface FastifyInstance {
    context: Context;
  }

  interface FastifyRequest {
    /** The namespace of the caller's key. Empty on public routes. */
    tenant: string;
    /** Aborts, with a `SpaceError`, when the client goes away, the reply ends or the server closes. */
    ended: AbortSignal;
  }

  interface FastifyContextConfig {
    /** The least scope that may call the route. By default `read` for GET, and `write` for the rest. */
    scope?: Scope | "public";
    webSocket?: boolean;
  }
}
