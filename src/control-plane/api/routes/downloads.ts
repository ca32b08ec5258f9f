import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import type { FileEvent } from "../../../resources/file.ts";
import { WatchStreamEvent } from "../../../resources/rest-guest.ts";
import { RawBytes } from "../http/bodies.ts";
import { flag } from "../http/query.ts";
import { contentRange, openRange } from "../http/range.ts";
import { sendAttachment, sendEvents } from "../http/streams.ts";
import { exactly } from "../services/files.ts";
import { NameParams, PathQuery, type GuestRouteOptions } from "./parameters.ts";
import { media } from "./replies.ts";

const tags = ["files"];
const bytesType = "application/octet-stream";
const tarType = "application/x-tar";

async function* watchEvents(changes: AsyncIterable<FileEvent>): AsyncGenerator<WatchStreamEvent> {
  for await (const data of changes) yield { event: "change", data };
  yield { event: "end", data: {} };
}

export const downloadRoutes: FastifyPluginCallbackZod<GuestRouteOptions> = (app, { guestOf }, done) => {
  app.route({
    method: "GET",
    url: "/files",
    schema: {
      tags,
      operationId: "readFile",
      summary: "Download a file",
      params: NameParams,
      querystring: PathQuery,
      headers: z.looseObject({ range: z.string().optional().describe("One range of bytes.") }),
      response: { 200: media(bytesType, "The file.", RawBytes), 206: media(bytesType, "The range.", RawBytes) },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      const { range, head, items } = await openRange(guest, request.query.path, reply);
      // Content-Range has no way to spell an empty range.
      const partial = range !== undefined && head.length > 0;
      await sendAttachment(reply, {
        name: head.entry.name,
        status: partial ? 206 : 200,
        headers: {
          "content-type": bytesType,
          "content-length": head.length,
          "accept-ranges": "bytes",
          ...(partial && { "content-range": contentRange(head) }),
        },
        chunks: exactly(head.length, items),
      });
    },
  });

  app.route({
    method: "GET",
    url: "/files/archive",
    schema: {
      tags,
      operationId: "readArchive",
      summary: "Download a directory's contents as a tar archive",
      params: NameParams,
      querystring: PathQuery,
      response: { 200: media(tarType, "The archive.", RawBytes) },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      const { items } = await guest.readArchive(request.query, { signal: request.ended });
      await sendAttachment(reply, {
        name: "archive.tar",
        status: 200,
        headers: { "content-type": tarType },
        chunks: items,
      });
    },
  });

  app.route({
    method: "GET",
    url: "/files/watch",
    config: { endless: true },
    schema: {
      tags,
      operationId: "watchFiles",
      summary: "Follow the changes in a directory",
      params: NameParams,
      querystring: PathQuery.extend({ recursive: flag(false, "Also watch the directories below it.") }),
      response: { 200: media("text/event-stream", "The watch is in place once the head arrives.", WatchStreamEvent) },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      const { items } = await guest.watchFiles(request.query, { signal: request.ended });
      await sendEvents(reply, watchEvents(items));
    },
  });

  done();
};
