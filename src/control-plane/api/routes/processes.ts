import type { FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { ExecRequest, ExecResult, ProcessInfo, ProcessRequest, TerminalSize } from "../../../resources/process.ts";
import { ProcessList, SignalBody } from "../../../resources/rest-guest.ts";
import { commandBodyLimitBytes } from "../http/bodies.ts";
import { exec, startProcess } from "../services/exec.ts";
import { CreateHeaders, NameParams, ProcessParams, type GuestRouteOptions } from "./parameters.ts";
import { NoContent } from "./replies.ts";

const tags = ["processes"];

export const processRoutes: FastifyPluginCallbackZod<GuestRouteOptions> = (app, { guestOf }, done) => {
  app.route({
    method: "POST",
    url: "/exec",
    bodyLimit: commandBodyLimitBytes,
    schema: {
      tags,
      operationId: "exec",
      summary: "Run a command to its end",
      params: NameParams,
      body: ExecRequest,
      response: { 200: ExecResult },
    },
    handler: async (request) => exec(await guestOf(request), request.body, { signal: request.ended }),
  });

  app.route({
    method: "POST",
    url: "/processes",
    bodyLimit: commandBodyLimitBytes,
    schema: {
      tags,
      operationId: "startProcess",
      summary: "Start a process in the background",
      params: NameParams,
      headers: CreateHeaders,
      body: ProcessRequest,
      response: { 201: ProcessInfo },
    },
    async handler(request, reply) {
      const { body, headers, ended } = request;
      const started = await startProcess(await guestOf(request), body, headers["idempotency-key"], { signal: ended });
      return reply.code(201).send(started);
    },
  });

  app.route({
    method: "GET",
    url: "/processes",
    schema: {
      tags,
      operationId: "listProcesses",
      summary: "List processes",
      params: NameParams,
      response: { 200: ProcessList },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return { ...(await guest.listProcesses({}, { signal: request.ended })), next: null };
    },
  });

  app.route({
    method: "GET",
    url: "/processes/:id",
    schema: {
      tags,
      operationId: "getProcess",
      summary: "Read a process",
      params: ProcessParams,
      response: { 200: ProcessInfo },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.getProcess({ id: request.params.id }, { signal: request.ended });
    },
  });

  app.route({
    method: "POST",
    url: "/processes/:id/wait",
    config: { scope: "read", endless: true },
    schema: {
      tags,
      operationId: "waitProcess",
      summary: "Wait until a process has exited",
      params: ProcessParams,
      response: { 200: ProcessInfo },
    },
    async handler(request) {
      const guest = await guestOf(request);
      return guest.waitProcess({ id: request.params.id }, { signal: request.ended });
    },
  });

  app.route({
    method: "POST",
    url: "/processes/:id/signal",
    schema: {
      tags,
      operationId: "signalProcess",
      summary: "Signal a process's group",
      params: ProcessParams,
      body: SignalBody,
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      await guest.signalProcess({ id: request.params.id, ...request.body }, { signal: request.ended });
      return reply.code(204).send();
    },
  });

  app.route({
    method: "POST",
    url: "/processes/:id/resize",
    schema: {
      tags,
      operationId: "resizeTerminal",
      summary: "Resize a process's terminal",
      params: ProcessParams,
      body: TerminalSize,
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      const guest = await guestOf(request);
      await guest.resizeTerminal({ id: request.params.id, ...request.body }, { signal: request.ended });
      return reply.code(204).send();
    },
  });

  done();
};
