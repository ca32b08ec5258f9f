import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { openSocketPath, type Greeting } from "./control-socket.ts";

export interface ControlHandlers {
  /** Counts a command as using the server until the returned function is called. */
  hold(): () => void;
  stop(): void;
  /** Stops the server if the one who asks is its only user, and says whether it did. */
  retire(): Promise<boolean>;
}

export interface ControlServer {
  /** Greets the commands that are waiting, and those to come. */
  announce(greeting: Greeting): void;
  /** Tells the commands that asked it to stop which sessions that has cost work. */
  tellUnsaved(sessions: string[]): Promise<unknown>;
  /** Takes no more connections. Those that are open end with this process, which is how they learn that it is gone. */
  close(): void;
}

/** The caller must hold the home's server lock. Once `leaving` aborts, newcomers get no greeting. */
export async function listenForControl(
  home: string,
  handlers: ControlHandlers,
  leaving: AbortSignal,
): Promise<ControlServer> {
  let announce: ControlServer["announce"] = () => undefined;
  const announced = new Promise<Greeting>((resolve) => (announce = resolve));
  const stoppers = new Set<Socket>();

  async function converse(socket: Socket): Promise<void> {
    const greeting = await announced;
    if (leaving.aborted) return;
    socket.write(`${JSON.stringify(greeting)}\n`);
    for await (const request of createInterface({ input: socket })) {
      if (request === "stop") {
        stoppers.add(socket);
        handlers.stop();
      }
      if (request === "retire" && !(await handlers.retire())) socket.write("busy\n");
    }
  }

  const server = createServer((socket) => {
    const hangUp = () => socket.destroy();
    socket.on("error", hangUp).once("close", handlers.hold());
    converse(socket).catch(hangUp);
  });
  const address = openSocketPath(home);
  await rm(address.path, { force: true });
  await once(server.listen(address.path), "listening");
  return {
    announce,
    tellUnsaved(sessions) {
      const line = `unsaved ${sessions.join(" ")}\n`;
      return Promise.all([...stoppers].map((socket) => new Promise((resolve) => socket.write(line, resolve))));
    },
    close() {
      server.close();
      address.close();
    },
  };
}
