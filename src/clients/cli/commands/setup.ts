import type { Command } from "commander";
import type { Context } from "../context.ts";

export function addSetup(program: Command, { host, progress }: Context): void {
  program
    .command("setup")
    .description("install what is missing and build the guest images, as the first run would")
    .action(() => host.setUp(progress));
}
