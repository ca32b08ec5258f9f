import { open } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { openBlobs, openKeys } from "../../src/main/open-storage.ts";
import { readSettings } from "../../src/main/settings.ts";
import { systemClock as clock } from "../../src/resources/clock.ts";
import { openRepository } from "../../src/storage/snapshots/open.ts";
import type { Repository, Snapshot } from "../../src/storage/snapshots/repository.ts";
import { packageRoot } from "../../test/support/server.ts";

export const signal = new AbortController().signal;

/** The repository of a local server's home. */
export async function repositoryOf(home: string): Promise<Repository> {
  const settings = readSettings({ SPACE_HOME: home }, packageRoot);
  const blobs = await openBlobs(settings);
  const keys = await openKeys(settings, { blobs, clock, logger: pino({ level: "silent" }) });
  return openRepository({ blobs, keys: keys.open, clock });
}

/** Writes a snapshot out as whole, sparse files. */
export async function writeOut(repository: Repository, snapshot: Snapshot, folder: string): Promise<void> {
  for (const [name, sizeBytes] of Object.entries(snapshot.fileBytes)) {
    const file = await open(join(folder, name), "w");
    await file.truncate(sizeBytes);
    for await (const { offset, data } of repository.read(snapshot, [name], signal))
      await file.write(data, 0, data.length, offset);
    await file.close();
  }
}
