import type { Command } from "commander";
import type { Context } from "../context.ts";
import { interruptibly } from "../interruption.ts";
import { discardSandbox, findCargo, loadCargo, startSandbox } from "../new-sandbox.ts";
import { parseSeconds, sandboxBodyFrom, withSandboxOptions, type SandboxOptions } from "../options.ts";
import { print, printJson } from "../output.ts";

interface CreateOptions extends SandboxOptions {
  ttl?: number;
  json?: boolean;
}

export function addCreate(program: Command, context: Context): void {
  withSandboxOptions(program.command("create"))
    .description("create a sandbox, and print its name")
    .argument("[name]", "made up if absent")
    .option("--ttl <duration>", "delete it this long after its creation; 0 is never (default: 1h)", parseSeconds)
    .option("--json", "print the sandbox as JSON")
    .action(async (name: string | undefined, options: CreateOptions) => {
      const cargo = await findCargo(options.copy);
      const client = await context.connect();
      const body = { ...sandboxBodyFrom(options), name, ttlSeconds: options.ttl && Math.ceil(options.ttl) };
      await interruptibly(async (signal) => {
        const sandbox = await startSandbox(client, body, signal);
        try {
          await loadCargo(client, sandbox.name, cargo, signal);
        } catch (error) {
          await discardSandbox(client, sandbox.name);
          throw error;
        }
        await (options.json ? printJson(sandbox) : print(sandbox.name));
      });
    });
}
