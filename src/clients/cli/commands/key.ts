import { InvalidArgumentError, Option, type Command } from "commander";
import { Scope } from "../../../resources/api-key.ts";
import type { KeyReply } from "../../../resources/rest-tenants.ts";
import type { Context } from "../context.ts";
import { formatDuration } from "../duration.ts";
import { age, printListing, type Columns } from "../listing.ts";
import { parseSeconds } from "../options.ts";
import { print, printJson } from "../output.ts";
import { removeEach } from "../remove.ts";

interface CreateOptions {
  tenant?: string;
  scope?: Scope;
  ttl?: number;
  json?: boolean;
}

const longestTtlSeconds = 36_500 * 86_400;

const columns: Columns<KeyReply> = {
  NAME: ({ name }) => name,
  TENANT: ({ tenant }) => tenant,
  SCOPE: ({ scope }) => scope,
  AGE: age,
  EXPIRES({ expiresAt }, nowMs) {
    if (expiresAt === null) return "never";
    const leftMs = Date.parse(expiresAt) - nowMs;
    return leftMs > 0 ? formatDuration(leftMs / 1000) : "expired";
  },
};

export function addKey(program: Command, context: Context): void {
  const key = program.command("key").description("manage API keys (needs an admin key)");

  key
    .command("create")
    .description("create a key, and print its secret this once")
    .argument("[name]")
    .option("--tenant <name>", "whose key it is (default: your own tenant's)")
    .addOption(new Option("--scope <scope>", "what it may do (default: write)").choices(Scope.options))
    .option("--ttl <duration>", "how long it works, such as 12h or 90d (default: for ever)", parseTtl)
    .option("--json", "print the key as JSON")
    .action(async (name: string | undefined, { tenant, scope, ttl, json }: CreateOptions) => {
      const client = await context.connect();
      const expiresAt = ttl ? new Date(Date.now() + ttl * 1000).toISOString() : undefined;
      const created = await client.keys.create({ name, tenant, scope, expiresAt });
      context.progress.say(`Created ${created.name}. Keep its secret now: it cannot be shown again.`);
      await (json ? printJson(created) : print(created.secret ?? ""));
    });

  key
    .command("ls")
    .description("list keys")
    .option("--tenant <name>", "only this tenant's")
    .option("--json", "print them as JSON")
    .action(async ({ tenant, json }: { tenant?: string; json?: boolean }) => {
      const items = await (await context.connect()).keys.list({ tenant });
      await printListing(context, items, { json, columns, none: "No keys. Make one with `space key create`." });
    });

  key
    .command("rm")
    .description("revoke keys, and end their open requests")
    .argument("<name...>")
    .option("-f, --force", "a name that does not exist is no error")
    .action(async (names: string[], { force }: { force?: boolean }) => {
      await removeEach(context, (await context.connect()).keys, names, force);
    });
}

function parseTtl(text: string): number {
  const seconds = parseSeconds(text);
  if (seconds > longestTtlSeconds) throw new InvalidArgumentError("Leave it out for a key that never expires.");
  return seconds;
}
