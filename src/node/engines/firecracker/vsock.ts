import type { Socket } from "node:net";
import { connectIntoJail } from "../jail-socket.ts";

const answerTimeoutMs = 10_000;
const longestAnswer = "OK 4294967295\n".length;

/** Connects to a port in the guest, through the Unix socket that stands for its vsock device. */
export async function dialVsock(socketPath: string, port: number, signal: AbortSignal): Promise<Socket> {
  const socket = await connectIntoJail(socketPath, signal);
  const deadline = setTimeout(() => socket.destroy(), answerTimeoutMs);
  try {
    return await new Promise((resolve, reject) => {
      let answer = "";
      // The guest sends nothing until it has been greeted, so no byte of the link can follow the answer.
      const listen = (chunk: Buffer) => {
        answer += chunk.toString();
        if (/^OK \d+\n$/.test(answer)) resolve(socket.off("data", listen).pause());
        else if (answer.length >= longestAnswer) socket.destroy();
      };
      socket
        .on("data", listen)
        .on("close", () => reject(new Error(`The guest does not listen on vsock port ${port}.`)));
      socket.write(`CONNECT ${port}\n`);
    });
  } finally {
    clearTimeout(deadline);
  }
}
