import type { Command } from "commander";
import { hasCode, toError } from "../../../resources/errors.ts";
import type { Context } from "../context.ts";
import { exitCodes } from "../exit-codes.ts";
import { warn } from "../output.ts";

export function addRm(program: Command, context: Context): void {
  program
    .command("rm")
    .description("delete sandboxes, with all that is in them")
    .argument("<name...>")
    .option("--template", "delete templates of these names instead")
    .option("-f, --force", "a name that does not exist is no error")
    .action(async (names: string[], { template, force }: { template?: boolean; force?: boolean }) => {
      const client = await context.connect();
      const collection = template ? client.templates : client.sandboxes;
      for (const name of names) {
        await collection.delete(name).catch((error: unknown) => {
          if (force && hasCode(error, "not_found")) return;
          warn(toError(error).message);
          context.exitCode = exitCodes.platformFailure;
        });
      }
    });
}
