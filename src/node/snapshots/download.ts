import type { FileName, Repository, Snapshot } from "../../storage/snapshots/repository.ts";
import { snapshotFiles } from "../engines/engine.ts";
import { together } from "../host/together.ts";
import { withFile, writeRun } from "./pages.ts";

export const fileNames = ["state", "memory", "disk"] as const satisfies FileName[];

/** Scattered pages arrive one by one, and waiting for each write would take longer than the writes do. */
const mostWrites = 32;

/** Fills a directory's empty files with a snapshot. Pages of zeros stay holes. */
export function download(repository: Repository, snapshot: Snapshot, directory: string, signal: AbortSignal) {
  const paths = snapshotFiles(directory);
  const names = fileNames.filter((name) => snapshot.fileBytes[name] !== undefined);
  return withFile(paths.state, "r+", (state) =>
    withFile(paths.memory, "r+", (memory) =>
      withFile(paths.disk, "r+", async (disk) => {
        const files = { state, memory, disk };
        await together(...names.map((name) => files[name].truncate(snapshot.fileBytes[name])));
        const writes: Promise<void>[] = [];
        try {
          for await (const run of repository.read(snapshot, names, signal)) {
            const write = writeRun(files[run.file], run);
            // Its failure is seen when its batch is awaited.
            write.catch(() => undefined);
            if (writes.push(write) === mostWrites) await together(...writes.splice(0));
          }
        } finally {
          await together(...writes);
        }
      }),
    ),
  );
}
