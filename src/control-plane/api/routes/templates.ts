import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { ListQuery, MergePatch, TemplateBody, TemplateList, TemplateReply } from "../../../resources/rest.ts";
import { listOptions } from "../services/paging.ts";
import { receiptFor } from "../services/receipt.ts";
import { CreateHeaders, namedBy, NameParams } from "./parameters.ts";
import { deleteResponses, pageReply, templateReply } from "./replies.ts";

const tags = ["templates"];

export const templateRoutes: FastifyPluginCallbackZod = (app, _, done) => {
  app.route({
    method: "POST",
    url: "/templates",
    schema: {
      tags,
      operationId: "createTemplate",
      summary: "Create a template",
      headers: CreateHeaders,
      body: TemplateBody,
      response: { 201: TemplateReply },
    },
    async handler({ tenant, body, headers }, reply) {
      const options = { receipt: receiptFor(tenant, headers["idempotency-key"], body) };
      const template = templateReply(await app.context.templates.objects.create(tenant, body, options));
      reply.code(201).header("location", `${app.prefix}/templates/${template.name}`);
      return template;
    },
  });

  app.route({
    method: "GET",
    url: "/templates",
    schema: {
      tags,
      operationId: "listTemplates",
      summary: "List templates, the built-in one among them",
      querystring: ListQuery,
      response: { 200: TemplateList },
    },
    handler: async ({ tenant, query }) =>
      pageReply(await app.context.templates.list(tenant, listOptions(query)), templateReply),
  });

  app.route({
    method: "GET",
    url: "/templates/:name",
    schema: {
      tags,
      operationId: "getTemplate",
      summary: "Read a template",
      params: NameParams,
      response: { 200: TemplateReply },
    },
    handler: async (request) => templateReply(await app.context.templates.get(namedBy(request))),
  });

  app.route({
    method: "PATCH",
    url: "/templates/:name",
    schema: {
      tags,
      operationId: "patchTemplate",
      summary: "Change a template",
      params: NameParams,
      consumes: ["application/merge-patch+json", "application/json"],
      body: MergePatch,
      response: { 200: TemplateReply },
    },
    async handler(request) {
      const { templates } = app.context;
      const { metadata } = await templates.getStored(namedBy(request));
      return templateReply(await templates.objects.patch(metadata, request.body));
    },
  });

  app.route({
    method: "DELETE",
    url: "/templates/:name",
    schema: {
      tags,
      operationId: "deleteTemplate",
      summary: "Delete a template",
      params: NameParams,
      response: deleteResponses,
    },
    async handler(request, reply) {
      const { templates } = app.context;
      const gone = await templates.objects.delete(await templates.getStored(namedBy(request)), request.ended);
      return reply.code(gone ? 204 : 202).send();
    },
  });

  done();
};
