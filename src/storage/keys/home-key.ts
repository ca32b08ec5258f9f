import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { Logger } from "pino";
import type { Clock } from "../../resources/clock.ts";
import type { BlobStore } from "../blobs/blobs.ts";
import { syncFolder, writeNewFile } from "../durable-files.ts";
import { within } from "./deadline.ts";
import { generateKeyList } from "./providers/key-list.ts";
import { KeyRecords } from "./records.ts";

const storeMs = 2000;

/** Generates the default key file, unless it is there or was taken away from data keys that need it. */
export async function generateHomeKey(path: string, options: { blobs: BlobStore; clock: Clock; logger: Logger }) {
  if (existsSync(path)) return;
  const marker = `${path}.generated`;
  const isNeeded = await within(options.clock, storeMs, "The blob store", () => wrapsAny(path, options.blobs))
    // With no store to ask, a key that was ever made here may be needed.
    .catch(() => existsSync(marker));
  if (isNeeded) {
    options.logger.warn({ path }, "The default key is gone, and stays revoked until it is put back");
    return;
  }

  const draft = `${path}.${randomUUID()}`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    await writeNewFile(draft, generateKeyList());
    await link(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await writeFile(marker, "", { mode: 0o600 });
  await syncFolder(dirname(path));
  options.logger.info({ path }, "Generated the default key. Back it up: no snapshot can be read without it");
}

async function wrapsAny(path: string, blobs: BlobStore): Promise<boolean> {
  const records = new KeyRecords(blobs);
  for (const tenant of await records.tenants()) {
    const record = await records.newest(tenant);
    // The home may have moved since the record was written.
    if (record?.key.file && (record.isDefault || record.key.file.path === path)) return true;
  }
  return false;
}
