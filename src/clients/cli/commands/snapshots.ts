import type { Command } from "commander";
import type { SnapshotInfo, VerifyReport } from "../../../resources/snapshot.ts";
import { formatBytes } from "../bytes.ts";
import type { Context } from "../context.ts";
import { exitCodes } from "../exit-codes.ts";
import { age, printListing, type Columns } from "../listing.ts";
import { countUpTo } from "../options.ts";
import { print, printJson } from "../output.ts";
import { whileWaiting } from "../progress.ts";
import { removeEach } from "../remove.ts";
import { sessionArgument } from "../session-options.ts";

const columns: Columns<SnapshotInfo> = {
  ID: ({ id }) => id,
  CREATED: ({ createdAt }) => createdAt,
  AGE: age,
  CAUSE: ({ cause }) => cause,
  STORED: ({ storedBytes }) => formatBytes(storedBytes),
  LABEL: ({ label }) => label ?? undefined,
};

export function addSnapshots(program: Command, context: Context): void {
  const snapshots = program.command("snapshots").description("list, take, delete and verify a session's snapshots");

  snapshots
    .command("ls", { isDefault: true })
    .description("list a session's snapshots, newest first; the word ls can be left out")
    .addArgument(sessionArgument())
    .option("-n, --limit <count>", "only the newest so many", countUpTo(Number.MAX_SAFE_INTEGER))
    .option("--json", "print them as JSON")
    .action(async (name: string, { limit, json }: { limit?: number; json?: boolean }) => {
      const items = await (await context.connect()).sessions.snapshots(name, { limit });
      const none = `No snapshots yet. Take one with \`space snapshots create ${name}\`.`;
      await printListing(context, items, { json, columns, none });
    });

  snapshots
    .command("create")
    .description("snapshot a session now, and print the snapshot's id")
    .addArgument(sessionArgument())
    .option("--label <text>", "a snapshot with a label never expires")
    .option("--json", "print the snapshot as JSON")
    .action(async (name: string, { label, json }: { label?: string; json?: boolean }) => {
      const { sessions } = await context.connect();
      const snapshot = await whileWaiting("Taking a snapshot", sessions.snapshot(name, { label }));
      await (json ? printJson(snapshot) : print(snapshot.id));
    });

  snapshots
    .command("rm")
    .description("delete snapshots of a session; its newest cannot be")
    .addArgument(sessionArgument())
    .argument("<id...>")
    .option("-f, --force", "a snapshot that does not exist is no error")
    .action(async (name: string, ids: string[], { force }: { force?: boolean }) => {
      const { sessions } = await context.connect();
      await removeEach(context, { delete: (id) => sessions.deleteSnapshot(name, id) }, ids, force);
    });

  snapshots
    .command("verify")
    .description("read and authenticate stored snapshots, and exit with 1 if any is damaged")
    .addArgument(sessionArgument("[name]", "one session; by default all of the tenant's"))
    .option("--json", "print the report as JSON")
    .action(async (session: string | undefined, { json }: { json?: boolean }) => {
      const client = await context.connect();
      const report = await whileWaiting("Verifying", client.verifySnapshots({ session }));
      await (json ? printJson(report) : print(describe(report)));
      if (report.problems.length > 0) context.exitCode = exitCodes.problemFound;
    });
}

function describe({ snapshots, checkedBytes, problems }: VerifyReport): string {
  const lines = problems.flatMap(({ object, message, snapshots: spoilt }) => [
    `${object}: ${message}`,
    ...(spoilt.length > 0 ? [`  Cannot be restored: ${spoilt.join(", ")}`] : []),
  ]);
  const summary = `Snapshots checked: ${snapshots} (${formatBytes(checkedBytes)}). Problems: ${problems.length}.`;
  return [...lines, summary].join("\n");
}
