import type { Command } from "commander";
import type { SandboxReply } from "../../../resources/rest.ts";
import { formatMiB } from "../../../resources/size.ts";
import type { Context } from "../context.ts";
import { formatDuration } from "../duration.ts";
import { age, printListing, type Columns } from "../listing.ts";
import { collectPair } from "../options.ts";

const columns: Columns<SandboxReply> = {
  NAME: ({ name }) => name,
  PHASE: ({ phase, deletedAt }) => (deletedAt ? "Deleting" : phase),
  REASON: ({ reason }) => reason,
  EXIT: ({ exitCode }) => exitCode,
  TEMPLATE: ({ template }) => template,
  CPU: ({ size }) => size?.cpu,
  MEMORY: ({ size }) => size && formatMiB(size.memoryMiB),
  ISOLATION: ({ placement }) => placement?.isolation,
  AGE: age,
  EXPIRES: ({ expiresAt }, nowMs) => (expiresAt ? formatDuration((Date.parse(expiresAt) - nowMs) / 1000) : "never"),
};

export function addLs(program: Command, context: Context): void {
  program
    .command("ls")
    .description("list sandboxes")
    .option("-l, --label <KEY=VALUE>", "only those with this label (repeatable)", collectPair)
    .option("--json", "print them as JSON")
    .action(async ({ label, json }: { label?: Record<string, string>; json?: boolean }) => {
      const items = await (await context.connect()).sandboxes.list({ labels: label });
      await printListing(context, items, { json, columns, none: "No sandboxes. Make one with `space create`." });
    });
}
