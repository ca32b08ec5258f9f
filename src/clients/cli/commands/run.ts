import type { Command } from "commander";
import type { Context } from "../context.ts";
import { newProcessId, runInForeground } from "../foreground.ts";
import { withProcessOptions, withSandboxOptions, type ProcessOptions, type SandboxOptions } from "../options.ts";
import { withTemporarySandbox } from "../temporary-sandbox.ts";

export function addRun(program: Command, context: Context): void {
  withProcessOptions(withSandboxOptions(program.command("run")))
    .description("run a command in a new sandbox, and delete it afterwards")
    .usage("[options] -- <command...>")
    .argument("<command...>", "a program and its arguments; no shell reads them")
    .passThroughOptions()
    .action(async (command: string[], options: SandboxOptions & ProcessOptions) => {
      context.exitCode = await withTemporarySandbox(context, options, ({ processes }, signal) =>
        runInForeground(processes, { ...options, id: newProcessId(), command }, signal),
      );
    });
}
