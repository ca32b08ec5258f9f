import type { Access } from "./access.ts";
import { openEntry } from "./format/entry.ts";
import { Corruption } from "./format/envelope.ts";
import { findEntry } from "./history.ts";
import { SessionLog } from "./log/session-log.ts";
import { PackReader } from "./pages/pack-reader.ts";
import { readFile } from "./pages/read-pages.ts";
import type { FileName, PageRun, Snapshot } from "./repository.ts";

export async function* readSnapshot(
  access: Access,
  { session, info }: Snapshot,
  files: FileName[],
  signal: AbortSignal,
): AsyncGenerator<PageRun & { file: FileName }> {
  const find = () => findEntry(new SessionLog(access.blobs, session), { snapshot: info.id });
  const { body } = await openEntry(access.key, await find());
  const reader = new PackReader(access, signal);
  try {
    for (const file of files) {
      const stored = body.files[file];
      if (stored) for await (const run of readFile(reader, stored)) yield { file, ...run };
    }
  } catch (error) {
    // A snapshot that was collected while it was being read is gone, not damaged.
    if (error instanceof Corruption) await find();
    throw error;
  }
}
