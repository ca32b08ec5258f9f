import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { FileEntry, FileList, GuestPath, longestListing } from "../../../resources/file.ts";
import { MkdirBody, MoveBody } from "../../../resources/rest-guest.ts";
import { flag } from "../http/query.ts";
import { NameParams, parseMode, PathQuery, type GuestRouteOptions } from "./parameters.ts";
import { NoContent } from "./replies.ts";

const tags = ["files"];

const ListFilesQuery = z.strictObject({
  path: GuestPath.default("."),
  limit: z.coerce.number().int().min(1).max(longestListing).default(1000),
  after: z.string().max(512).optional().describe("The `next` of the page before."),
});

export const fileRoutes: FastifyPluginCallbackZod<GuestRouteOptions> = (app, { guestOf }, done) => {
  app.route({
    method: "GET",
    url: "/files/list",
    schema: {
      tags,
      operationId: "listFiles",
      summary: "List a directory",
      params: NameParams,
      querystring: ListFilesQuery,
      response: { 200: FileList },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.listFiles(request.query, { signal: request.ended });
    },
  });

  app.route({
    method: "GET",
    url: "/files/stat",
    schema: {
      tags,
      operationId: "statFile",
      summary: "Describe a file, a directory or a link itself",
      params: NameParams,
      querystring: PathQuery,
      response: { 200: FileEntry },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.statFile(request.query, { signal: request.ended });
    },
  });

  app.route({
    method: "POST",
    url: "/files/mkdir",
    schema: {
      tags,
      operationId: "makeDirectory",
      summary: "Make a directory and its parents",
      params: NameParams,
      body: MkdirBody,
      response: { 200: FileEntry },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.makeDirectory({ ...request.body, mode: parseMode(request.body.mode) }, { signal: request.ended });
    },
  });

  app.route({
    method: "POST",
    url: "/files/move",
    schema: {
      tags,
      operationId: "moveFile",
      summary: "Move a file or a directory",
      params: NameParams,
      body: MoveBody,
      response: { 200: FileEntry },
    },
    async handler(request) {
      const guest = await guestOf(request);
      const { from, to, user } = request.body;
      return guest.moveFile({ path: from, to, user }, { signal: request.ended });
    },
  });

  app.route({
    method: "DELETE",
    url: "/files",
    schema: {
      tags,
      operationId: "removeFile",
      summary: "Remove a file or a directory",
      params: NameParams,
      querystring: PathQuery.extend({ recursive: flag(false, "Also remove what a directory holds.") }),
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      await guest.removeFile(request.query, { signal: request.ended });
      return reply.code(204).send();
    },
  });

  done();
};
