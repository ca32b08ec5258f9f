import type { FastifyInstance } from "fastify";
import { portRoutes, type PortRouteOptions } from "../ports/routes.ts";
import { downloadRoutes } from "./downloads.ts";
import { eventRoutes, type EventRouteOptions } from "./events.ts";
import { fileRoutes } from "./files.ts";
import { outputRoutes } from "./output.ts";
import type { GuestRouteOptions } from "./parameters.ts";
import { processRoutes } from "./processes.ts";
import { uploadRoutes } from "./uploads.ts";

interface Owner extends Pick<GuestRouteOptions, "visit">, Pick<PortRouteOptions, "kind">, EventRouteOptions {
  /** Added to each operation's id, since no two in the OpenAPI document may be the same. */
  idSuffix: string;
}

/** Every route inside a guest, and its events, for one kind of object that has one. */
export async function guestRoutes(app: FastifyInstance, { kind, visit, ownerOf, idSuffix }: Owner): Promise<void> {
  app.addHook("onRoute", (route) => {
    route.schema = { ...route.schema, operationId: `${route.schema?.operationId ?? ""}${idSuffix}` };
  });
  const options: GuestRouteOptions = { visit, guestOf: async (request) => (await visit(request)).guest };
  for (const routes of [processRoutes, outputRoutes, fileRoutes, downloadRoutes, uploadRoutes]) {
    await app.register(routes, options);
  }
  await app.register(portRoutes, { ...options, kind });
  await app.register(eventRoutes, { ownerOf });
}
