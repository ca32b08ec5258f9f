import type { Command } from "commander";
import type { Context } from "../context.ts";
import { removeEach } from "../remove.ts";
import { deleteNamed } from "../target.ts";

export function addRm(program: Command, context: Context): void {
  program
    .command("rm")
    .description("delete sandboxes and sessions, with all that is in them and all of their snapshots")
    .argument("<name...>")
    .option("--template", "delete templates of these names instead")
    .option("-f, --force", "a name that does not exist is no error")
    .action(async (names: string[], { template, force }: { template?: boolean; force?: boolean }) => {
      const client = await context.connect();
      const guests = { delete: (name: string) => deleteNamed(client, name) };
      await removeEach(context, template ? client.templates : guests, names, force);
    });
}
