import { once } from "node:events";
import { createSecureServer, type ServerHttp2Session } from "node:http2";
import type { TLSSocket } from "node:tls";
import type { Guest } from "../../protocol/guest.ts";
import { apiClientName, isGuestMethod, nodeSessionOptions, type TlsIdentity } from "../../protocol/node-api.ts";
import { serveCalls, type Dispatch } from "../../protocol/rpc/server.ts";
import { SpaceError } from "../../resources/errors.ts";

/** A replica that has vanished would otherwise hold its commands and streams open for good. */
const keepAlive = { keepAlive: true, keepAliveInitialDelay: 15_000 };

/** Serves the node's sandboxes to the API. Anyone without the API's certificate is cut off before any call. */
export async function serveNodeApi(
  guestOf: (sandboxUid: string) => Guest,
  tls: TlsIdentity,
  listen: { host: string; port: number },
) {
  const dispatch: Dispatch = (method, { sandboxUid, ...params }: { sandboxUid: string }, call) => {
    if (!isGuestMethod(method))
      throw new SpaceError("unavailable", `This node is too old to know "${method}". Upgrade it.`);
    return guestOf(sandboxUid)[method](params as never, call);
  };

  const sessions = new Set<ServerHttp2Session>();
  const server = createSecureServer({
    ...nodeSessionOptions,
    ...keepAlive,
    ...tls,
    requestCert: true,
    rejectUnauthorized: true,
  });
  server.on("session", (session) => {
    const peer = (session.socket as TLSSocket).getPeerX509Certificate();
    if (!peer?.checkHost(apiClientName, { subject: "always", wildcards: false })) {
      session.destroy();
      return;
    }
    sessions.add(session.on("close", () => sessions.delete(session)));
    serveCalls(session, dispatch);
  });
  await once(server.listen(listen), "listening");

  const bound = server.address();
  return {
    port: typeof bound === "object" && bound ? bound.port : listen.port,
    close(): void {
      server.close();
      for (const session of sessions) session.destroy();
    },
  };
}
