import type { Command } from "commander";
import type { Context } from "../context.ts";
import { print, printJson } from "../output.ts";
import { whileWaiting } from "../progress.ts";
import { newsMs, warnOfRollback } from "../rollback.ts";
import { sessionArgument } from "../session-options.ts";

export function addPause(program: Command, context: Context): void {
  program
    .command("pause")
    .description("store a session's memory and disk, and free its VM")
    .addArgument(sessionArgument())
    .option("--json", "print the session as JSON")
    .action(async (name: string, { json }: { json?: boolean }) => {
      const { sessions } = await context.connect();
      const session = await whileWaiting("Pausing", sessions.pause(name));
      // A pause also ends well if the VM is lost meanwhile.
      warnOfRollback(session, newsMs);
      await (json ? printJson(session) : print(session.name));
    });
}
