import { once } from "node:events";
import { InvalidArgumentError, type Command } from "commander";
import { formatAuthority } from "../../../resources/host.ts";
import { PortText } from "../../../resources/ports.ts";
import type { PortForward } from "../../sdk/port-forward.ts";
import type { Context } from "../context.ts";
import { interruptibly } from "../interruption.ts";
import { print, warn } from "../output.ts";
import { guestNamed } from "../target.ts";

interface Mapping {
  localPort: number;
  port: number;
}

export function addPortForward(program: Command, context: Context): void {
  program
    .command("port-forward")
    .description("make ports of a sandbox or a session reachable on this machine, until interrupted")
    .argument("<name>", "a sandbox or a session")
    .argument("<ports...>", "[LOCAL:]REMOTE, such as 3000 or 8080:80; a LOCAL of 0 takes any free port", collectMapping)
    .option("--address <host>", "where to listen; whoever reaches it needs no key", "127.0.0.1")
    .action(async (name: string, mappings: Mapping[], { address }: { address: string }) => {
      const { ports } = await guestNamed(await context.connect(), name);
      await interruptibly(async (signal) => {
        const forwards: PortForward[] = [];
        try {
          for (const { localPort, port } of mappings) {
            const onError = ({ message }: Error) => warn(`Port ${port}: ${message}`);
            const forward = await ports.forward(port, { host: address, localPort, onError });
            forwards.push(forward);
            await print(`Forwarding ${formatAuthority(forward)} -> ${port}`);
          }
          if (!signal.aborted) await once(signal, "abort");
          signal.throwIfAborted();
        } finally {
          await Promise.all(forwards.map((forward) => forward.close()));
        }
      });
    });
}

export function collectMapping(text: string, earlier: Mapping[] = []): Mapping[] {
  const [, local, remote] = /^(?:(\d*):)?(\d+)$/.exec(text) ?? [];
  const port = PortText.safeParse(remote).data;
  const localPort = Number(local ?? port);
  if (port !== undefined && localPort <= 65_535) return [...earlier, { localPort, port }];
  throw new InvalidArgumentError("Write it as REMOTE or LOCAL:REMOTE, such as 3000, 8080:80 or 0:80.");
}
