import type { FastifyReply } from "fastify";
import type { FastifyPluginAsyncZod, FastifyPluginCallbackZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { covers } from "../../../resources/api-key.ts";
import { Name } from "../../../resources/kind.ts";
import { SignInList, type Holder } from "../../../resources/sign-in.ts";
import { pageFor, pageHeaders, render, type Page } from "../../sign-in/pages.ts";
import { callerOf } from "../http/auth.ts";
import { namedBy, NameParams } from "./parameters.ts";
import { NoContent } from "./replies.ts";

const tags = ["sign-ins"];

export const signInRoutes: FastifyPluginAsyncZod = async (app) => {
  await app.register(browserRoutes, { prefix: "/sign-in" });
  await app.register(holderRoutes, { prefix: "/sandboxes/:name", kind: "Sandbox", idSuffix: "" });
  await app.register(holderRoutes, { prefix: "/sessions/:name", kind: "Session", idSuffix: "InSession" });
};

/** Pages for a person, so the OpenAPI document leaves them out. */
const browserRoutes: FastifyPluginCallbackZod = (app, _, done) => {
  const config = { scope: "public" as const };

  app.get("", { config, schema: { hide: true } }, ({ url }, reply) =>
    show(reply, app.context.signIns.flow.begin(queryOf(url).get("token") ?? "")),
  );

  const params = z.object({ tenant: z.string(), credential: z.string() });
  app.get("/callback/:tenant/:credential", { config, schema: { hide: true, params } }, (request, reply) =>
    show(reply, app.context.signIns.flow.finish(request.params, queryOf(request.url), request.ended)),
  );

  done();
};

/** As it was sent, since the OAuth library refuses a parameter that is given twice. */
function queryOf(url: string): URLSearchParams {
  return new URLSearchParams(/\?.*/.exec(url)?.[0]);
}

async function show(reply: FastifyReply, step: Promise<Page | { location: string }>): Promise<FastifyReply> {
  reply.headers(pageHeaders);
  const outcome = await step.catch((error: unknown) => {
    const page = pageFor(error);
    if (!page) throw error;
    return page;
  });
  if ("location" in outcome) return reply.redirect(outcome.location, 302);
  return reply.code(outcome.status).type("text/html; charset=utf-8").send(render(outcome));
}

const holderRoutes: FastifyPluginCallbackZod<{ kind: Holder["kind"]; idSuffix: string }> = (app, options, done) => {
  const { kind, idSuffix } = options;

  app.route({
    method: "GET",
    url: "/sign-ins",
    schema: {
      tags,
      operationId: `listSignIns${idSuffix}`,
      summary: "List its OAuth credentials, with a sign-in URL for each that has no account",
      params: NameParams,
      response: { 200: SignInList },
    },
    async handler(request) {
      const items = await app.context.signIns.list(kind, namedBy(request));
      // Whoever has the URL can connect an account.
      const mayConnect = covers(callerOf(request).scope, "write");
      return { items: mayConnect ? items : items.map(({ url, ...item }) => item), next: null };
    },
  });

  app.route({
    method: "DELETE",
    url: "/sign-ins/:credential",
    schema: {
      tags,
      operationId: `signOut${idSuffix}`,
      summary: "Disconnect its account from a credential",
      params: NameParams.extend({ credential: Name }),
      response: { 204: NoContent },
    },
    async handler(request, reply) {
      await app.context.signIns.signOut(kind, namedBy(request), request.params.credential, request.ended);
      return reply.code(204).send();
    },
  });

  done();
};
