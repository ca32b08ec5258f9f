import { Option, type Command } from "commander";
import type { Context } from "../context.ts";
import type { ServeOptions } from "../host.ts";
import { parseListenAddress } from "../options.ts";

const defaultAddress = "127.0.0.1:7070";

export function addServe(program: Command, { host, progress }: Context): void {
  program
    .command("serve")
    .description("run the server in the foreground")
    .addOption(
      new Option("--listen <host:port>", "where the API listens; port 0 picks a free one")
        .argParser(parseListenAddress)
        .default(parseListenAddress(defaultAddress), defaultAddress),
    )
    .addOption(new Option("--background").default(false).hideHelp())
    .action((options: ServeOptions) => host.serve(options, progress));
}
