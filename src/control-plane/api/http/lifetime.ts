import type { FastifyInstance } from "fastify";
import type { Clock } from "../../../resources/clock.ts";
import { SpaceError } from "../../../resources/errors.ts";

/** How long open requests get to tell their clients of a shutdown, before their sockets are cut. */
const farewellMs = 1000;

// Made once, because every request ends and a stack trace for each would be wasted.
const hungUp = new SpaceError("cancelled", "The client closed the connection.");
const shuttingDown = new SpaceError("unavailable", "The server is shutting down. Try again.");

/** Gives each request its `ended` signal. Fastify's own fires as soon as the body has been read. */
export function trackRequests(app: FastifyInstance, clock: Clock): void {
  const open = new Set<AbortController>();
  let closing = false;
  let onIdle: (() => void) | undefined;

  app.decorateRequest("ended");
  app.addHook("onRequest", (request, reply, done) => {
    const controller = new AbortController();
    request.ended = controller.signal;
    if (closing) throw shuttingDown;
    open.add(controller);
    reply.raw.once("close", () => {
      controller.abort(hungUp);
      open.delete(controller);
      if (open.size === 0) onIdle?.();
    });
    done();
  });

  app.addHook("preClose", async () => {
    closing = true;
    if (open.size === 0) return;
    await new Promise<void>((resolve) => {
      const cancel = clock.after(farewellMs, resolve);
      onIdle = () => {
        cancel();
        resolve();
      };
      for (const controller of open) controller.abort(shuttingDown);
    });
  });
}
