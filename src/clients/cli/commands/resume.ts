import type { Command } from "commander";
import type { Context } from "../context.ts";
import { print, printJson } from "../output.ts";
import { whileWaiting } from "../progress.ts";
import { warnOfRollback } from "../rollback.ts";
import { sessionArgument } from "../session-options.ts";

export function addResume(program: Command, context: Context): void {
  program
    .command("resume")
    .description("bring a session back where it stopped")
    .addArgument(sessionArgument())
    .option("--json", "print the session as JSON")
    .action(async (name: string, { json }: { json?: boolean }) => {
      const { sessions } = await context.connect();
      const session = await whileWaiting("Resuming", sessions.resume(name));
      warnOfRollback(session);
      await (json ? printJson(session) : print(session.name));
    });
}
