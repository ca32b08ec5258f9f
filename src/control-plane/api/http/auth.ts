import type { FastifyContextConfig, FastifyInstance } from "fastify";
import { Scope } from "../../../resources/api-key.ts";
import { SpaceError } from "../../../resources/errors.ts";
import type { Keyring } from "../api-keys.ts";

export function scopeNeeded(method: string, config: FastifyContextConfig | undefined): Scope | "public" {
  return config?.scope ?? (method === "GET" ? "read" : "write");
}

/** Checks the key before a byte of the body is read. A route is closed unless it says that it is public. */
export function requireKeys(app: FastifyInstance): void {
  app.decorateRequest("tenant", "");
  app.addHook("onRequest", (request, _, done) => {
    const needed = scopeNeeded(request.method, request.routeOptions.config);
    if (needed !== "public" && !request.is404) {
      request.tenant = authorize(app.context.keyring, request.headers.authorization, needed);
    }
    done();
  });
}

function authorize(keyring: Keyring, header: string | undefined, needed: Scope): string {
  const key = /^Bearer +(\S.*)$/i.exec(header ?? "")?.[1];
  if (key === undefined) {
    throw refusal("unauthenticated", "The request has no API key.", "Send the header `Authorization: Bearer KEY`.");
  }
  const grant = keyring.grantOf(key);
  if (!grant) {
    throw refusal("unauthenticated", "This server does not know that API key.", "Check the key, or SPACE_API_KEY.");
  }
  if (Scope.options.indexOf(grant.scope) < Scope.options.indexOf(needed)) {
    throw refusal("forbidden", `This key's scope is ${grant.scope}.`, `Use a key whose scope is at least ${needed}.`);
  }
  return grant.tenant;
}

function refusal(code: "unauthenticated" | "forbidden", fault: string, remedy: string): SpaceError {
  return new SpaceError(code, `${fault} ${remedy}`, { fields: [{ field: "Authorization", message: remedy }] });
}
