import { rename } from "node:fs/promises";
import { pino } from "pino";
import { homeFiles } from "../../src/main/local/home.ts";
import { openBlobs, openKeys } from "../../src/main/open-storage.ts";
import { readSettings } from "../../src/main/settings.ts";
import { systemClock } from "../../src/resources/clock.ts";
import { scratchFolder } from "./scratch.ts";

export type TestStorage = Awaited<ReturnType<typeof storageIn>>;

/** Real blobs and keys in a folder that is removed when the current test ends. */
export async function scratchStorage(): Promise<TestStorage> {
  return storageIn(await scratchFolder());
}

/** What `space serve` opens in that home. `directory` is the root of the blobs, and `keyFile` the default key. */
export async function storageIn(home: string) {
  const settings = readSettings({ SPACE_HOME: home }, home);
  const { blobs: directory, encryptionKey: keyFile } = homeFiles(home);
  const blobs = await openBlobs(settings);
  return {
    blobs,
    keys: await openKeys(settings, { blobs, clock: systemClock, logger: pino({ level: "silent" }) }),
    keyFile,
    directory,
    revoke: () => rename(keyFile, `${keyFile}.away`),
    giveBack: () => rename(`${keyFile}.away`, keyFile),
  };
}
