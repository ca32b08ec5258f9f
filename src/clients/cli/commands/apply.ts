import { readFile } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import { SpaceError, toError } from "../../../resources/errors.ts";
import type { Context } from "../context.ts";
import { applyManifest } from "../manifests/apply.ts";
import type { LocatedManifest } from "../manifests/parse.ts";
import { collect } from "../options.ts";
import { print, printJson, warn } from "../output.ts";
import { whileWaiting } from "../progress.ts";

export function addApply(program: Command, context: Context): void {
  program
    .command("apply")
    .description("create or update sandboxes, sessions, templates and credentials from manifests")
    .requiredOption("-f, --filename <file>", "YAML or JSON; - is stdin (repeatable)", collect)
    .option("--dry-run", "check the manifests and print them as JSON, with no server")
    .action(async ({ filename, dryRun }: { filename: string[]; dryRun?: boolean }) => {
      const all = (await Promise.all(filename.map(readManifests))).flat();
      if (dryRun) {
        await printJson({ items: all.map(({ manifest }) => manifest) });
        return;
      }
      const client = await context.connect();
      // Templates and credentials go first, since a sandbox may name one that is written below it.
      for (const located of all.toSorted((a, b) => Number(goesFirst(b)) - Number(goesFirst(a)))) {
        const { kind, metadata } = located.manifest;
        if ((metadata.namespace ?? "default") !== "default") {
          warn(`${located.locate(["metadata", "namespace"])}: The namespace is ignored. The API key picks the tenant.`);
        }
        const title = `${kind.toLowerCase()}/${metadata.name}`;
        await print(`${title} ${await whileWaiting(`Applying ${title}`, applyManifest(client, located))}`);
      }
    });
}

function goesFirst({ manifest }: LocatedManifest): boolean {
  return manifest.kind === "SandboxTemplate" || manifest.kind === "Credential";
}

async function readManifests(file: string): Promise<LocatedManifest[]> {
  // No other command needs the YAML parser, so they are spared loading it.
  const { parseManifests } = await import("../manifests/parse.ts");
  const name = file === "-" ? "stdin" : file;
  const bytes = await (file === "-" ? buffer(process.stdin) : readFile(file)).catch((cause: unknown) => {
    throw new SpaceError("invalid_request", `Cannot read ${name} (${toError(cause).message}). Give -f a file.`);
  });
  const manifests = parseManifests(bytes, name);
  if (manifests.length > 0) return manifests;
  throw new SpaceError(
    "invalid_request",
    `${name} holds no manifest. Write a Sandbox, a Session, a SandboxTemplate or a Credential in it.`,
  );
}
