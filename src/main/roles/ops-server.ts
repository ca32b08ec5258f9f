import { once } from "node:events";
import { createServer } from "node:http";
import type { Registry } from "prom-client";

/** `/healthz`, `/readyz` and `/metrics`, for the kubelet and for Prometheus. Returns the function that closes it. */
export async function serveOperations(port: number, metrics: Registry, isReady: () => boolean): Promise<() => void> {
  const server = createServer((request, response) => {
    switch (request.url?.split("?")[0]) {
      case "/healthz":
        return response.end("ok\n");
      case "/readyz":
        return isReady() ? response.end("ok\n") : response.writeHead(503).end("not ready\n");
      case "/metrics":
        return void metrics.metrics().then(
          (text) => response.writeHead(200, { "content-type": metrics.contentType }).end(text),
          () => response.writeHead(500).end(),
        );
      default:
        return response.writeHead(404).end();
    }
  });
  await once(server.listen(port), "listening");
  return () => server.close().closeAllConnections();
}
