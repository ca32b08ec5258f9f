import type { Command } from "commander";
import { SpaceError } from "../../../resources/errors.ts";
import type { Context } from "../context.ts";
import { assertExists, copyIn, copyOut } from "../copy.ts";
import { interruptibly } from "../interruption.ts";
import { whileWaiting } from "../progress.ts";

export function addCp(program: Command, context: Context): void {
  program
    .command("cp")
    .description("copy a file or a folder into or out of a sandbox")
    .argument("<source>", "a local path, or NAME:PATH; end it with /. for a folder's contents")
    .argument("<target>", "NAME:PATH, or a local path")
    .action(async (source: string, target: string) => {
      const [from, to] = [parseLocation(source), parseLocation(target)];
      const sandbox = from.sandbox ?? to.sandbox;
      if (sandbox === undefined || (from.sandbox && to.sandbox)) {
        const remedy = "Write a local path that holds a colon as ./PATH.";
        throw new SpaceError("invalid_request", `Exactly one side must be in a sandbox, as NAME:PATH. ${remedy}`);
      }
      if (to.sandbox) await assertExists(from.path);
      const { files } = (await context.connect()).sandbox(sandbox);
      const copy = to.sandbox ? copyIn : copyOut;
      await interruptibly((signal) => whileWaiting("Copying", copy(files, from.path, to.path, signal)));
    });
}

function parseLocation(text: string): { sandbox?: string; path: string } {
  const [, sandbox, path] = /^([\w-]+):(.*)$/s.exec(text) ?? [];
  return path === undefined ? { path: text } : { sandbox, path: path || "." };
}
