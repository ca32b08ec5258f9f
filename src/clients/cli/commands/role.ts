import type { Command } from "commander";
import type { Context } from "../context.ts";

/** Only the Helm chart calls this, so it is left out of the help. */
export function addRole(program: Command, { host }: Context): void {
  program
    .command("role <name>", { hidden: true })
    .description("run one role of a cluster installation")
    .action((name: string) => host.runRole(name));
}
