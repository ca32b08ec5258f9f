import { isatty } from "node:tty";
import type { Command } from "commander";
import { withAttachedProcess } from "../attached.ts";
import type { Context } from "../context.ts";
import { newProcessId, runInForeground } from "../foreground.ts";
import type { ProcessOptions } from "../options.ts";
import { guestNamed } from "../target.ts";
import { withTemporarySandbox } from "../temporary-sandbox.ts";
import { runOnTerminal } from "../terminal.ts";

/** Not every image has bash. */
const command = ["sh", "-c", "command -v bash >/dev/null && exec bash -l; exec sh -l"];

export function addShell(program: Command, context: Context): void {
  program
    .command("shell")
    .description("open a shell in a sandbox or a session")
    .argument("[name]", "without one, a new sandbox that is deleted afterwards")
    .option("-w, --cwd <path>", "where the shell starts")
    .option("-u, --user <name>", "who it runs as")
    .action(async (name: string | undefined, options: Pick<ProcessOptions, "cwd" | "user">) => {
      // A piped script needs an end of file and no echo, which a terminal would deny it.
      const run = isatty(0) ? runOnTerminal : runInForeground;
      if (name === undefined) {
        context.exitCode = await withTemporarySandbox(context, {}, ({ processes }, signal) =>
          run(processes, { ...options, id: newProcessId(), command }, signal),
        );
        return;
      }
      const guest = await guestNamed(await context.connect(), name);
      context.exitCode = await withAttachedProcess(guest, (id, signal) =>
        run(guest.processes, { ...options, id, command }, signal),
      );
    });
}
