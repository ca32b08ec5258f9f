import type { Command } from "commander";
import type { Context } from "../context.ts";

export function addStop(program: Command, { host, progress }: Context): void {
  program
    .command("stop")
    .description("stop the local server, and with it every sandbox; sessions are stored first")
    .action(async () => {
      progress.say((await host.stop()) ? "Stopped the local server." : "The local server is not running.");
    });
}
