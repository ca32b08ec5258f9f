import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { epochOver } from "../../protocol/daemon-server.ts";
import type { Flow } from "../../protocol/link/flow.ts";
import type { Flows } from "../../protocol/link/flows.ts";
import type { Destination } from "../../resources/network.ts";
import { socketOptions, splice } from "./splice.ts";

/** Joins the guest's sockets to the flows of the current epoch. `onRead` hears how many bytes each read brought. */
export class Connections {
  private flows: Flows | undefined;

  constructor(
    private readonly serverAddresses: string[],
    private readonly onRead: (bytes: number) => void,
  ) {}

  adopt(flows: Flows): void {
    this.flows = flows;
    flows.serve(({ port }, flow) => void this.carryIn(flow, port));
  }

  /**
   * Nothing is read from the socket until the host confirms. A guest that has just been restored does not know that its
   * epoch is over, and a connection that it makes then can thus start again, unharmed, in the next.
   */
  async carryOut(socket: Socket, to: Destination): Promise<void> {
    try {
      if (this.flows) this.join(socket, await this.flows.open(to));
      else socket.resetAndDestroy();
    } catch (error) {
      if (error === epochOver) await this.carryOut(socket, to);
      else socket.resetAndDestroy();
    }
  }

  private async carryIn(flow: Flow, port: number): Promise<void> {
    for (const host of this.serverAddresses) {
      const socket = await connectTo(host, port, flow);
      if (!socket) continue;
      flow.confirm();
      this.join(socket, flow);
      return;
    }
    flow.destroy();
  }

  private join(socket: Socket, flow: Flow): void {
    splice(socket, flow);
    socket.on("data", (chunk: Buffer) => this.onRead(chunk.length));
  }
}

/** Undefined if nothing listens there, or if the flow closes while a server's full backlog holds the attempt up. */
async function connectTo(host: string, port: number, flow: Flow): Promise<Socket | undefined> {
  if (flow.destroyed) return undefined;
  const socket = connect({ ...socketOptions, host, port }).on("error", () => undefined);
  const giveUp = () => socket.destroy(new Error("The flow has closed."));
  flow.once("close", giveUp);
  await once(socket, "connect").catch(() => undefined);
  flow.off("close", giveUp);
  // A socket that happens to be given the very port that it dials connects to itself.
  if (socket.localPort === port) socket.destroy();
  return socket.destroyed ? undefined : socket;
}
