import { createServer, type Socket } from "node:net";
import { cStrings, native } from "../native.ts";
import { guestAddresses } from "./addresses.ts";
import { socketOptions } from "./splice.ts";

export type OnDialled = (socket: Socket, address: string, port: number) => void;

/**
 * Hands over, unread, every TCP connection to an address that is not the guest's own. Nothing else in the daemon
 * depends on how, so an engine with another kernel needs only another function like this one.
 */
export function captureConnections(onDialled: OnDialled): void {
  for (const address of guestAddresses) {
    native.routeInwards(cStrings(address));
    const server = createServer({ ...socketOptions, pauseOnConnect: true }, (socket) => {
      const { localAddress, localPort } = socket.on("error", () => undefined);
      if (localAddress && localPort && localAddress !== address) onDialled(socket, localAddress, localPort);
      else socket.resetAndDestroy();
    });
    server.listen({ fd: native.listenForRouted(cStrings(address)), backlog: 4096 });
  }
}
