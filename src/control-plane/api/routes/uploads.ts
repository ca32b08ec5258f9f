import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { UserName } from "../../../resources/command.ts";
import { FileEntry } from "../../../resources/file.ts";
import { FileMode } from "../../../resources/rest-guest.ts";
import { acceptBytes, RawBytes, uploadOf } from "../http/bodies.ts";
import { flag } from "../http/query.ts";
import { NameParams, parseMode, PathQuery, ProcessParams, type GuestRouteOptions } from "./parameters.ts";
import { NoContent } from "./replies.ts";

const OwnedPathQuery = PathQuery.extend({
  user: UserName.optional().describe("Who owns what is made. By default, the user that commands run as."),
});

/** The routes whose body is a stream of bytes, of any length and any Content-Type. */
export const uploadRoutes: FastifyPluginCallbackZod<GuestRouteOptions> = (app, { guestOf }, done) => {
  acceptBytes(app);

  app.route({
    method: "PUT",
    url: "/files",
    schema: {
      tags: ["files"],
      operationId: "writeFile",
      summary: "Write a file atomically, making its parents",
      params: NameParams,
      querystring: OwnedPathQuery.extend({ mode: FileMode.optional() }),
      consumes: ["application/octet-stream"],
      body: RawBytes,
      response: { 200: FileEntry },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.writeFile({ ...request.query, mode: parseMode(request.query.mode) }, uploadOf(request));
    },
  });

  app.route({
    method: "PUT",
    url: "/files/archive",
    schema: {
      tags: ["files"],
      operationId: "writeArchive",
      summary: "Unpack a tar archive into a directory",
      params: NameParams,
      querystring: OwnedPathQuery,
      consumes: ["application/x-tar"],
      body: RawBytes,
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      await guest.writeArchive(request.query, uploadOf(request));
      return reply.code(204).send();
    },
  });

  app.route({
    method: "POST",
    url: "/processes/:id/stdin",
    schema: {
      tags: ["processes"],
      operationId: "writeStdin",
      summary: "Write to a process's stdin",
      params: ProcessParams,
      querystring: z.strictObject({ close: flag(false, "Send end-of-file after the body.") }),
      consumes: ["application/octet-stream"],
      body: RawBytes,
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      await guest.writeStdin({ id: request.params.id, ...request.query }, uploadOf(request));
      return reply.code(204).send();
    },
  });

  done();
};
