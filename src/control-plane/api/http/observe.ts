import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { Gauge, Histogram, type Registry } from "prom-client";
import { errorStatus } from "../../../resources/errors.ts";

/** One measurement and one log line a request. Both name the route's pattern, never the URL, a header or a body. */
export function observeRequests(app: FastifyInstance, registry: Registry): void {
  const duration = new Histogram({
    name: "space_api_request_duration_seconds",
    help: "Time from a request's head to the end of its reply.",
    labelNames: ["method", "route", "status"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300],
    registers: [registry],
  });
  const open = new Gauge({
    name: "space_api_open_requests",
    help: "Requests being answered, streams included.",
    registers: [registry],
  });

  app.addHook("onRequest", (request, reply, done) => {
    const stopTimer = duration.startTimer();
    open.inc();
    // Fastify's onResponse hook misses the requests whose clients hang up.
    reply.raw.once("close", () => {
      open.dec();
      const labels = {
        method: request.method,
        route: request.routeOptions.url ?? "none",
        status: statusOf(request, reply),
      };
      const seconds = stopTimer(labels);
      request.log[labels.status >= 500 ? "warn" : "debug"]({ ...labels, seconds, tenant: request.tenant }, "request");
    });
    done();
  });
}

export function statusOf(request: FastifyRequest, reply: FastifyReply): number {
  if (reply.raw.headersSent) return reply.statusCode;
  return request.ws && reply.sent ? 101 : errorStatus.cancelled;
}
