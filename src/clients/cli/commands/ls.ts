import type { Command } from "commander";
import type { SandboxReply } from "../../../resources/rest.ts";
import { formatMiB } from "../../../resources/size.ts";
import type { Context } from "../context.ts";
import { formatDuration } from "../duration.ts";
import { collectPair } from "../options.ts";
import { print, printJson } from "../output.ts";
import { formatTable } from "../table.ts";

const columns: Record<string, (sandbox: SandboxReply, nowMs: number) => string | number | undefined> = {
  NAME: ({ name }) => name,
  PHASE: ({ phase, deletedAt }) => (deletedAt ? "Deleting" : phase),
  REASON: ({ reason }) => reason,
  EXIT: ({ exitCode }) => exitCode,
  TEMPLATE: ({ template }) => template,
  CPU: ({ size }) => size?.cpu,
  MEMORY: ({ size }) => size && formatMiB(size.memoryMiB),
  ISOLATION: ({ placement }) => placement?.isolation,
  AGE: ({ createdAt }, nowMs) => formatDuration((nowMs - Date.parse(createdAt)) / 1000),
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
      if (json) await printJson({ items });
      else if (items.length === 0) context.progress.say("No sandboxes. Make one with `space create`.");
      else await print(await formatTable(Object.keys(columns), items.map(toRow)));
    });
}

function toRow(sandbox: SandboxReply): string[] {
  return Object.values(columns).map((cell) => String(cell(sandbox, Date.now()) ?? "-"));
}
