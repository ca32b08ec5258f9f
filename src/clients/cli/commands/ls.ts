import type { Command } from "commander";
import type { SessionReply } from "../../../resources/rest-sessions.ts";
import type { SandboxReply } from "../../../resources/rest.ts";
import { formatMiB } from "../../../resources/size.ts";
import type { Context } from "../context.ts";
import { formatDuration } from "../duration.ts";
import { age, printListing, type Columns } from "../listing.ts";
import { collectPair } from "../options.ts";
import { warnOfRollback } from "../rollback.ts";

type Row = (SandboxReply & { kind: "Sandbox" }) | (SessionReply & { kind: "Session" });

const columns: Columns<Row> = {
  NAME: ({ name }) => name,
  PHASE: ({ phase, deletedAt }) => (deletedAt ? "Deleting" : phase),
  REASON: ({ reason }) => reason,
  EXIT: (row) => (row.kind === "Sandbox" ? row.exitCode : undefined),
  TEMPLATE: ({ template }) => template,
  CPU: ({ size }) => size?.cpu,
  MEMORY: ({ size }) => size && formatMiB(size.memoryMiB),
  ISOLATION: ({ placement }) => placement?.isolation,
  AGE: age,
  EXPIRES: ({ expiresAt }, nowMs) => (expiresAt ? formatDuration((Date.parse(expiresAt) - nowMs) / 1000) : "never"),
  KIND: ({ kind }) => kind,
};

export function addLs(program: Command, context: Context): void {
  program
    .command("ls")
    .description("list sandboxes and sessions")
    .option("-l, --label <KEY=VALUE>", "only those with this label (repeatable)", collectPair)
    .option("--json", "print them as JSON")
    .action(async ({ label, json }: { label?: Record<string, string>; json?: boolean }) => {
      const client = await context.connect();
      const filter = { labels: label };
      const [all, sessions] = await Promise.all([client.sandboxes.list(filter), client.sessions.list(filter)]);
      const sandboxes = all.filter(({ session }) => session === undefined);
      for (const session of sessions) warnOfRollback(session);
      const rows = [
        ...sandboxes.map((each): Row => ({ ...each, kind: "Sandbox" })),
        ...sessions.map((each): Row => ({ ...each, kind: "Session" })),
      ];
      const none = "No sandboxes or sessions. Make one with `space create`.";
      await printListing(context, rows, { json, columns, none });
    });
}
