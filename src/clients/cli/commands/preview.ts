import { InvalidArgumentError, type Command } from "commander";
import { PortText } from "../../../resources/ports.ts";
import type { Context } from "../context.ts";
import { parseWholeSeconds } from "../options.ts";
import { print, printJson } from "../output.ts";
import { clientNamed } from "../target.ts";

export function addPreview(program: Command, context: Context): void {
  program
    .command("preview")
    .description("print a URL that reaches a port without a key, until it expires")
    .argument("<name>", "a sandbox or a session")
    .argument("<port>", "of a web server in it", parsePort)
    .option("--ttl <duration>", "how long the URL works: 1h by default, and at most 7d", parseWholeSeconds)
    .option("--json", "print the URL and its expiry as JSON")
    .action(async (name: string, port: number, { ttl, json }: { ttl?: number; json?: boolean }) => {
      const { ports } = await clientNamed(await context.connect(), name);
      const preview = await ports.preview(port, { ttlSeconds: ttl });
      await (json ? printJson(preview) : print(preview.url));
    });
}

function parsePort(text: string): number {
  const port = PortText.safeParse(text).data;
  if (port === undefined) throw new InvalidArgumentError("Give a port, from 1 to 65535.");
  return port;
}
