import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { writeKubeconfig, type TestCluster } from "../../../support/kube.ts";

export type Fault = "expired" | "hangUp" | "unavailable";

/** A test relay in front of the real API server, which can stall watches or answer them itself. */
export async function startRelay(cluster: TestCluster) {
  const watches = new Map<IncomingMessage, ServerResponse>();
  const counts = { lists: 0, watches: 0 };
  /** Each spoils one watch to come. */
  const faults: Fault[] = [];

  let isCut = false;

  const server = createServer((incoming, reply) => {
    if (isCut) return reply.destroy();
    const url = new URL(incoming.url ?? "", cluster.url);
    const isWatch = url.searchParams.has("watch");
    if (isWatch) counts.watches++;
    else if (url.searchParams.has("limit")) counts.lists++;

    switch (isWatch ? faults.shift() : undefined) {
      case "expired":
        return reply.end(`${JSON.stringify({ type: "ERROR", object: { code: 410, reason: "Expired" } })}\n`);
      case "hangUp":
        return reply.end();
      case "unavailable":
        return reply.writeHead(503).end("<html>No upstream</html>");
    }
    const headers = { ...incoming.headers, host: url.host };
    const upstream = request(url, { method: incoming.method, headers, ca: readFileSync(cluster.caFile) }, (answer) => {
      reply.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.pipe(reply);
      if (isWatch) watches.set(answer, reply);
      reply.on("close", () => watches.delete(answer));
    });
    upstream.on("error", () => reply.destroy());
    reply.on("close", () => upstream.destroy());
    return incoming.pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const { port } = server.address() as AddressInfo;
  const kubeconfig = join(cluster.folder, `relay-${port}`);
  await writeKubeconfig(
    kubeconfig,
    { server: `http://127.0.0.1:${port}`, "insecure-skip-tls-verify": true },
    cluster.token,
  );
  return {
    kubeconfig,
    counts,
    faults,
    openWatches: () => watches.size,
    /** The open watches stay open, and carry nothing more. */
    stall: () => watches.forEach((_reply, answer) => answer.unpipe()),
    /** As an outage of the API server, for whoever uses the relay. */
    cut() {
      isCut = true;
      server.closeAllConnections();
    },
    mend: () => void (isCut = false),
    /** The open watches end cleanly, as at their timeout. */
    end: () => watches.forEach((reply) => reply.end()),
  };
}
