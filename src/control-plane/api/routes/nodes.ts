import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { ListQuery, NodeList } from "../../../resources/rest.ts";
import { listOptions } from "../services/paging.ts";
import { flatten, pageReply } from "./replies.ts";

export const nodeRoutes: FastifyPluginCallbackZod = (app, _, done) => {
  app.route({
    method: "GET",
    url: "/nodes",
    config: { scope: "operator" },
    schema: {
      tags: ["nodes"],
      operationId: "listNodes",
      summary: "List nodes",
      querystring: ListQuery,
      response: { 200: NodeList },
    },
    handler: async ({ query }) => pageReply(await app.context.listNodes(listOptions(query)), flatten),
  });

  done();
};
