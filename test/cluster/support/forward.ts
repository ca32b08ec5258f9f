import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type AddressInfo, type Socket } from "node:net";
import type { Machine } from "./machine.ts";

export interface Forward {
  /** On 127.0.0.1. */
  port: number;
  url: string;
  close(): Promise<void>;
}

/** Listens on loopback, and carries each connection to an address as a machine of the cluster would dial it. */
export async function forward(from: () => Machine, address: string, port: number): Promise<Forward> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    const target = `TCP:${address}:${port},nodelay,connect-timeout=5`;
    const [program, ...args] = from().enter(["net"], ["socat", "STDIO", target]);
    const relay = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"] });
    sockets.add(socket);
    relay.stdin.on("error", () => {});
    socket.pipe(relay.stdin);
    relay.stdout.pipe(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket) && relay.kill());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const local = (server.address() as AddressInfo).port;
  async function close() {
    for (const socket of sockets) socket.destroy();
    await new Promise((resolve) => server.close(resolve));
  }
  return { port: local, url: `http://127.0.0.1:${local}`, close };
}
