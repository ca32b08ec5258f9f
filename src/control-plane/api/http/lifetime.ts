import type { FastifyInstance, FastifyReply } from "fastify";
import type { Clock } from "../../../resources/clock.ts";
import { SpaceError } from "../../../resources/errors.ts";

/** How long open requests get to tell their clients of a shutdown, before their sockets are cut. */
const farewellMs = 1000;

// Made once, because every request ends and a stack trace for each would be wasted.
const hungUp = new SpaceError("cancelled", "The client closed the connection.");
const shuttingDown = new SpaceError("unavailable", "The server is shutting down. Try again.");

export interface Drain {
  /** How long to serve on as before, while load balancers learn that this replica is leaving. */
  delayMs: number;
  /** How long open requests then get to finish. */
  limitMs: number;
}

/** Gives each request its `ended` signal, since Fastify's own fires as soon as the body has been read. */
export function trackRequests(app: FastifyInstance, clock: Clock): void {
  const open = new Set<FastifyReply>();
  const idleWaiters = new Set<() => void>();
  let stage: "serving" | "leaving" | "draining" | "closing" = "serving";

  const isUnwelcome = ({ request }: FastifyReply) =>
    stage === "closing" || (stage === "draining" && request.routeOptions.config.endless === true);

  function enter(next: typeof stage): void {
    stage = next;
    for (const reply of open) {
      dismissConnection(reply);
      if (isUnwelcome(reply)) reply.request.end(shuttingDown);
    }
  }

  function untilIdle(limitMs: number): Promise<void> {
    return new Promise((resolve) => {
      if (open.size === 0) {
        resolve();
        return;
      }
      const finish = () => {
        cancel();
        idleWaiters.delete(finish);
        resolve();
      };
      const cancel = clock.after(limitMs, finish);
      idleWaiters.add(finish);
    });
  }

  app.decorateRequest("ended");
  app.decorateRequest("end");
  app.addHook("onRequest", (request, reply, done) => {
    const controller = new AbortController();
    request.ended = controller.signal;
    request.end = (reason) => controller.abort(reason);
    if (stage !== "serving") dismissConnection(reply);
    if (isUnwelcome(reply)) throw shuttingDown;
    open.add(reply);
    reply.raw.once("close", () => {
      controller.abort(hungUp);
      open.delete(reply);
      if (open.size === 0) for (const finish of idleWaiters) finish();
    });
    done();
  });

  app.decorate("drain", async ({ delayMs, limitMs }: Drain) => {
    enter("leaving");
    await new Promise<void>((resolve) => clock.after(delayMs, resolve));
    enter("draining");
    await untilIdle(limitMs);
  });

  app.addHook("preClose", async () => {
    enter("closing");
    await untilIdle(farewellMs);
  });
}

/** A client that kept its connection would keep coming back to this replica, and be cut off in the end. */
function dismissConnection({ raw }: FastifyReply): void {
  if (!raw.headersSent) raw.setHeader("connection", "close");
}
