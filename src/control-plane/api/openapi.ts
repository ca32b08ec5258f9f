import fastify from "fastify";
import { registerRoutes } from "./routes/routes.ts";

/** The document that `/openapi.json` serves. No handler runs, so nothing need stand behind the routes. */
export async function openApiDocument(): Promise<object> {
  const app = fastify({ exposeHeadRoutes: false });
  try {
    await registerRoutes(app);
    await app.ready();
    return app.swagger();
  } finally {
    await app.close();
  }
}
