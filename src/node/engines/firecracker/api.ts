import { Client } from "undici";
import { z } from "zod";
import { toError } from "../../../resources/errors.ts";
import { connectIntoJail } from "../jail-socket.ts";

const Fault = z.object({ fault_message: z.string() });

/** Firecracker's HTTP API, on the socket in its jail. Calls wait for that socket, and fail once the VMM has exited. */
export class FirecrackerApi {
  private readonly client: Client;

  constructor(socketPath: string, exited: AbortSignal) {
    this.client = new Client("http://firecracker", {
      connect: (_options, done) => {
        connectIntoJail(socketPath, exited).then(
          (socket) => done(null, socket),
          (error: unknown) => done(toError(error), null),
        );
      },
      maxResponseSize: 64 * 1024,
    });
  }

  async call(method: "GET" | "PUT" | "PATCH", path: string, body?: object): Promise<void> {
    const headers = { "content-type": "application/json", accept: "application/json" };
    try {
      const reply = await this.client.request({ method, path, headers, body: body && JSON.stringify(body) });
      const text = await reply.body.text();
      if (reply.statusCode >= 300) throw new Error(faultIn(text));
    } catch (cause) {
      throw new Error(`Firecracker's ${method} ${path} failed: ${toError(cause).message}`, { cause });
    }
  }

  close(): Promise<void> {
    return this.client.destroy();
  }
}

function faultIn(text: string): string {
  try {
    return Fault.parse(JSON.parse(text)).fault_message.slice(0, 1024);
  } catch {
    return "It gave no reason.";
  }
}
