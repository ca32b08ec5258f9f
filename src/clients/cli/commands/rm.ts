import type { Command } from "commander";
import type { Context } from "../context.ts";
import { removeEach } from "../remove.ts";

export function addRm(program: Command, context: Context): void {
  program
    .command("rm")
    .description("delete sandboxes, with all that is in them")
    .argument("<name...>")
    .option("--template", "delete templates of these names instead")
    .option("-f, --force", "a name that does not exist is no error")
    .action(async (names: string[], { template, force }: { template?: boolean; force?: boolean }) => {
      const client = await context.connect();
      await removeEach(context, template ? client.templates : client.sandboxes, names, force);
    });
}
