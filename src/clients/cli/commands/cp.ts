import type { Command } from "commander";
import { SpaceError } from "../../../resources/errors.ts";
import type { Context } from "../context.ts";
import { assertExists, copyIn, copyOut } from "../copy.ts";
import { interruptibly } from "../interruption.ts";
import { whileWaiting } from "../progress.ts";
import { guestNamed } from "../target.ts";

export function addCp(program: Command, context: Context): void {
  program
    .command("cp")
    .description("copy a file or a folder into or out of a sandbox or a session")
    .argument("<source>", "a local path, or NAME:PATH; end it with /. for a folder's contents")
    .argument("<target>", "NAME:PATH, or a local path")
    .action(async (source: string, target: string) => {
      const [from, to] = [parseLocation(source), parseLocation(target)];
      const guest = from.guest ?? to.guest;
      if (guest === undefined || (from.guest && to.guest)) {
        const remedy = "Write a local path that holds a colon as ./PATH.";
        throw new SpaceError("invalid_request", `Exactly one side must be in a sandbox, as NAME:PATH. ${remedy}`);
      }
      if (to.guest) await assertExists(from.path);
      const { files } = await guestNamed(await context.connect(), guest);
      const copy = to.guest ? copyIn : copyOut;
      await interruptibly((signal) => whileWaiting("Copying", copy(files, from.path, to.path, signal)));
    });
}

function parseLocation(text: string): { guest?: string; path: string } {
  const [, guest, path] = /^((?:sandbox\/|session\/)?[\w-]+):(.*)$/s.exec(text) ?? [];
  return path === undefined ? { path: text } : { guest, path: path || "." };
}
