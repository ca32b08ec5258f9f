import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { SnapshotBody, SnapshotList, SnapshotListQuery, VerifyBody } from "../../../resources/rest-sessions.ts";
import { SnapshotId, SnapshotInfo, VerifyReport } from "../../../resources/snapshot.ts";
import { CreateHeaders, namedBy, NameParams, repeatable } from "./parameters.ts";
import { NoContent } from "./replies.ts";

const tags = ["snapshots"];

const SnapshotParams = NameParams.extend({ id: SnapshotId });

export const snapshotRoutes: FastifyPluginCallbackZod = (app, _, done) => {
  app.route({
    method: "POST",
    url: "/sessions/:name/snapshots",
    schema: {
      tags,
      operationId: "createSnapshot",
      summary: "Snapshot a session now",
      params: NameParams,
      headers: CreateHeaders,
      body: SnapshotBody,
      response: { 201: SnapshotInfo },
    },
    async handler(request, reply) {
      const snapshot = await app.context.sessions.history.create(namedBy(request), request.body, repeatable(request));
      return reply.code(201).send(snapshot);
    },
  });

  app.route({
    method: "GET",
    url: "/sessions/:name/snapshots",
    schema: {
      tags,
      operationId: "listSnapshots",
      summary: "List a session's snapshots, newest first",
      params: NameParams,
      querystring: SnapshotListQuery,
      response: { 200: SnapshotList },
    },
    async handler(request) {
      const { items, next = null } = await app.context.sessions.history.list(namedBy(request), request.query);
      return { items, next };
    },
  });

  app.route({
    method: "GET",
    url: "/sessions/:name/snapshots/:id",
    schema: {
      tags,
      operationId: "getSnapshot",
      summary: "Read a snapshot",
      params: SnapshotParams,
      response: { 200: SnapshotInfo },
    },
    async handler(request) {
      const { objects, history } = app.context.sessions;
      return history.find(await objects.get(namedBy(request)), { snapshot: request.params.id });
    },
  });

  app.route({
    method: "DELETE",
    url: "/sessions/:name/snapshots/:id",
    schema: {
      tags,
      operationId: "deleteSnapshot",
      summary: "Delete any snapshot but the newest",
      params: SnapshotParams,
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      await app.context.sessions.history.remove(namedBy(request), request.params.id);
      return reply.code(204).send();
    },
  });

  app.route({
    method: "POST",
    url: "/snapshots/verify",
    config: { endless: true },
    schema: {
      tags,
      operationId: "verifySnapshots",
      summary: "Read and authenticate all that the tenant's snapshots, or one session's, are made of",
      body: VerifyBody,
      response: { 200: VerifyReport },
    },
    handler: ({ tenant, body, ended }) => app.context.sessions.history.verify(tenant, body.session, ended),
  });

  done();
};
