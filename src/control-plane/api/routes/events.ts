import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { covers } from "../../../resources/api-key.ts";
import type { ObjectKey } from "../../../resources/kind.ts";
import { EventId, EventList, EventQuery, EventStreamEvent } from "../../../resources/rest-events.ts";
import type { LoggedEvent } from "../../events/event-log.ts";
import { followEvents, type EventOwner } from "../../events/follow.ts";
import { callerOf } from "../http/auth.ts";
import { flag } from "../http/query.ts";
import { sendEvents } from "../http/streams.ts";
import { eventReply, type EventView } from "../services/events.ts";
import { namedBy, NameParams } from "./parameters.ts";

export interface EventRouteOptions {
  ownerOf: (key: ObjectKey) => Promise<EventOwner>;
}

const Headers = z.looseObject({
  "last-event-id": EventId.optional().describe("Overrides `after`, since a client that reconnects keeps its URL."),
});

export const eventRoutes: FastifyPluginCallbackZod<EventRouteOptions> = (app, { ownerOf }, done) => {
  app.route({
    method: "GET",
    url: "/events",
    config: { endless: true },
    schema: {
      tags: ["events"],
      operationId: "readEvents",
      summary: "List or follow its events, without waking it",
      params: NameParams,
      querystring: EventQuery.extend({ follow: flag(false, "Stream them as they come, until it is deleted.") }),
      headers: Headers,
      response: {
        200: {
          description: "Oldest first.",
          content: { "application/json": { schema: EventList }, "text/event-stream": { schema: EventStreamEvent } },
        },
      },
    },
    async handler(request, reply) {
      const { query, headers, ended } = request;
      const owner = await ownerOf(namedBy(request));
      const after = Number(headers["last-event-id"] ?? query.after ?? 0);
      const view = { type: query.type, maySignIn: covers(callerOf(request).scope, "write") };
      if (query.follow) return sendEvents(reply, streamOf(followEvents(app.context, owner, after, ended), view));

      const all = (await app.context.events.read(owner.uid, after)).flatMap((event) => eventReply(event, view) ?? []);
      const items = all.slice(0, query.limit);
      return reply.send({ items, next: all.length > items.length ? (items.at(-1)?.id ?? null) : null });
    },
  });

  done();
};

async function* streamOf(events: AsyncIterable<LoggedEvent>, view: EventView): AsyncGenerator<EventStreamEvent> {
  for await (const event of events) {
    const data = eventReply(event, view);
    if (data) yield { event: "message", id: data.id, data };
  }
  yield { event: "end", data: {} };
}
