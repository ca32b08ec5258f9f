import type { Command } from "commander";
import type { Context } from "../context.ts";
import { interruptibly } from "../interruption.ts";
import { discard, findCargo, loadCargo, starting } from "../new-sandbox.ts";
import { parseWholeSeconds, sandboxBodyFrom, withSandboxOptions, type SandboxOptions } from "../options.ts";
import { print, printJson } from "../output.ts";
import { sessionFieldsFrom, withSessionOptions, type SessionOptions } from "../session-options.ts";

interface CreateOptions extends SandboxOptions, SessionOptions {
  ttl?: number;
  json?: boolean;
}

export function addCreate(program: Command, context: Context): void {
  withSessionOptions(withSandboxOptions(program.command("create")))
    .description("create a sandbox or a session, and print its name")
    .argument("[name]", "made up if absent")
    .option(
      "--ttl <duration>",
      "it expires this long after its creation; 0 is never (default: 1h, and 0 for a session)",
      parseWholeSeconds,
    )
    .option("--json", "print it as JSON")
    .action(async (name: string | undefined, options: CreateOptions) => {
      const cargo = await findCargo(options.copy);
      const client = await context.connect();
      const body = { ...sandboxBodyFrom(options), name, ttlSeconds: options.ttl };
      const kind = options.session ? "session" : "sandbox";
      await interruptibly(async (signal) => {
        const created = await (options.session
          ? starting(kind, client.sessions.create({ ...body, ...sessionFieldsFrom(options) }, { signal }))
          : starting(kind, client.sandboxes.create(body, { signal })));
        try {
          await loadCargo(client[kind](created.name), cargo, signal);
        } catch (error) {
          await discard(client, kind, created.name);
          throw error;
        }
        await (options.json ? printJson(created) : print(created.name));
      });
    });
}
