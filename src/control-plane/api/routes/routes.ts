import swagger from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { serializerCompiler } from "fastify-type-provider-zod";
import type { z } from "zod";
import { toError } from "../../../resources/errors.ts";
import { validate } from "../services/validation.ts";
import { documentOptions } from "./document.ts";
import { downloadRoutes } from "./downloads.ts";
import { fileRoutes } from "./files.ts";
import { healthRoutes, type HealthOptions } from "./health.ts";
import { keyRoutes } from "./keys.ts";
import { nodeRoutes } from "./nodes.ts";
import { outputRoutes } from "./output.ts";
import { namedBy, type GuestRouteOptions } from "./parameters.ts";
import { processRoutes } from "./processes.ts";
import { sandboxRoutes } from "./sandboxes.ts";
import { templateRoutes } from "./templates.ts";
import { tenantRoutes } from "./tenants.ts";
import { uploadRoutes } from "./uploads.ts";

export async function registerRoutes(app: FastifyInstance, health: HealthOptions = {}): Promise<void> {
  app.setSerializerCompiler(serializerCompiler);
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart = "body" }) => (value: unknown) => {
    try {
      // No body at all means every default.
      return { value: validate(schema, value ?? {}, httpPart) };
    } catch (error) {
      return { error: toError(error) };
    }
  });
  await app.register(swagger, documentOptions);

  await app.register(healthRoutes, health);
  for (const routes of [sandboxRoutes, templateRoutes, keyRoutes, tenantRoutes, nodeRoutes]) {
    await app.register(routes, { prefix: "/v1" });
  }

  const inSandbox: GuestRouteOptions = {
    guestOf: (request) => app.context.sandboxes.guest(namedBy(request)),
  };
  for (const routes of [processRoutes, outputRoutes, fileRoutes, downloadRoutes, uploadRoutes]) {
    await app.register(routes, { ...inSandbox, prefix: "/v1/sandboxes/:name" });
  }
}
