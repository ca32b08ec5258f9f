import type { Command } from "commander";
import { withAttachedProcess } from "../attached.ts";
import type { Context } from "../context.ts";
import { runInForeground } from "../foreground.ts";
import { collectPair, withProcessOptions, type ProcessOptions } from "../options.ts";

export function addExec(program: Command, context: Context): void {
  withProcessOptions(program.command("exec"))
    .description("run a command in a sandbox")
    .usage("<name> [options] -- <command...>")
    .argument("<name>")
    .argument("<command...>", "a program and its arguments; no shell reads them")
    .option("-e, --env <NAME=VALUE>", "set a variable (repeatable)", collectPair)
    .action(async (name: string, command: string[], options: ProcessOptions) => {
      const { processes } = (await context.connect()).sandbox(name);
      context.exitCode = await withAttachedProcess(processes, (id, signal) =>
        runInForeground(processes, { ...options, id, command }, signal),
      );
    });
}
