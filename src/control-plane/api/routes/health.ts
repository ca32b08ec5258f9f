import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { SpaceError } from "../../../resources/errors.ts";
import { media } from "./replies.ts";

const Healthy = z.object({ ok: z.boolean() });

function publicRoute<Response>(operationId: string, summary: string, response: Response) {
  return { config: { scope: "public" as const }, schema: { tags: ["server"], operationId, summary, response } };
}

export interface HealthOptions {
  /** For a server that faces outwards and is scraped on another port. */
  metricsNeedKey?: boolean | undefined;
}

export const healthRoutes: FastifyPluginCallbackZod<HealthOptions> = (app, { metricsNeedKey }, done) => {
  app.get("/healthz", publicRoute("getHealth", "Whether the server is alive", { 200: Healthy }), () => ({ ok: true }));

  app.get("/readyz", publicRoute("getReadiness", "Whether the server can take work", { 200: Healthy }), () => {
    if (!app.context.isReady()) throw new SpaceError("unavailable", "The server is not ready yet. Try again.");
    return { ok: true };
  });

  const Metrics = media("text/plain", "In Prometheus' text format.", z.string());
  const { schema } = publicRoute("getMetrics", "Metrics", { 200: Metrics });
  app.get("/metrics", { schema, config: { scope: metricsNeedKey ? "operator" : "public" } }, async (_, reply) => {
    const { metrics } = app.context;
    return reply.type(metrics.contentType).send(await metrics.metrics());
  });

  app.get("/openapi.json", publicRoute("getOpenApi", "This document", { 200: z.unknown() }), () => app.swagger());

  done();
};
