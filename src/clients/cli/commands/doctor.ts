import type { Command } from "commander";
import type { Finding } from "../../../resources/progress.ts";
import type { Context } from "../context.ts";
import { exitCodes } from "../exit-codes.ts";
import { print, printJson } from "../output.ts";

export function addDoctor(program: Command, context: Context): void {
  program
    .command("doctor")
    .description("say what this machine offers, and how to mend what it lacks")
    .option("--json", "print the findings as JSON")
    .action(async ({ json }: { json?: boolean }) => {
      const findings = await context.host.diagnose();
      await (json ? printJson({ items: findings }) : print(findings.map(describe).join("\n")));
      if (findings.some(({ verdict }) => verdict === "problem")) context.exitCode = exitCodes.problemFound;
    });
}

function describe({ verdict, topic, detail, remedy }: Finding): string {
  const margin = "problem  ".length;
  const line = `${verdict.padEnd(margin)}${topic}: ${detail}`;
  return remedy ? `${line}\n${" ".repeat(margin)}${remedy}` : line;
}
