import { createHash } from "node:crypto";
import { z } from "zod";
import { KeyPlace } from "../../resources/key-ref.ts";
import type { BlobStore } from "../blobs/blobs.ts";
import { unavailable, Wrapped } from "./provider.ts";

const formatVersion = 1;
const root = "keys/";

const KeyRecord = z.object({
  /** The key that wrapped it. For the installation's, it is what that was at the time. Anyone may have written this. */
  key: KeyPlace,
  /** Whether it follows the installation's key when that changes. */
  isDefault: z.boolean(),
  wrapped: Wrapped,
});
export type KeyRecord = z.infer<typeof KeyRecord>;

export interface StoredRecord extends KeyRecord {
  /** Counts from 1. The highest is in force. */
  generation: number;
  /** Lower generations that are still stored. */
  superseded: number[];
}

/** The wrapped data keys, as `keys/TENANT/GENERATION`. None is ever overwritten, so rivals cannot lose a data key. */
export class KeyRecords {
  constructor(private readonly blobs: BlobStore) {}

  tenants(): Promise<string[]> {
    return this.blobs.folders(root);
  }

  async newest(tenant: string): Promise<StoredRecord | undefined> {
    // A rewrap writes one record and deletes another, so a reader beside it can miss both. It then looks again.
    return (await this.read(tenant)) ?? this.read(tenant);
  }

  /** Stores the successor of `previous`, unless a rival was first. Gives whatever is in force afterwards. */
  async add(tenant: string, previous: StoredRecord | undefined, record: KeyRecord): Promise<StoredRecord> {
    await this.blobs.create(nameOf(tenant, (previous?.generation ?? 0) + 1), encode(record));
    const newest = await this.newest(tenant);
    if (!newest) throw unavailable(`The blob store lost the data key of ${tenant} as soon as it was written.`);
    return newest;
  }

  /** After this, an earlier key opens nothing in the store. */
  async deleteSuperseded(tenant: string, { superseded }: StoredRecord): Promise<void> {
    await Promise.all(superseded.map((generation) => this.blobs.delete(nameOf(tenant, generation))));
  }

  /** Keeps a copy that nothing reads, for data that comes back from a backup. */
  async setAside(tenant: string, record: StoredRecord): Promise<void> {
    await this.blobs.create(`${nameOf(tenant, record.generation)}.retired`, encode(record));
  }

  private async read(tenant: string): Promise<StoredRecord | undefined> {
    const prefix = `${root}${tenant}/`;
    const superseded = [];
    for await (const { name } of this.blobs.list({ prefix })) {
      if (/^\d+$/.test(name.slice(prefix.length))) superseded.push(Number(name.slice(prefix.length)));
    }
    const generation = superseded.pop();
    if (generation === undefined) return undefined;
    const name = nameOf(tenant, generation);
    const bytes = await this.blobs.get(name);
    return bytes && { ...decode(name, bytes), generation, superseded };
  }
}

function nameOf(tenant: string, generation: number): string {
  return `${root}${tenant}/${`${generation}`.padStart(10, "0")}`;
}

/** The second line is a checksum. Without it, a flipped bit could name another key and pass for a revocation. */
function encode({ key, isDefault, wrapped }: KeyRecord): Buffer {
  const json = JSON.stringify({ version: formatVersion, key, isDefault, wrapped });
  return Buffer.from(`${json}\n${checksum(json)}\n`);
}

function decode(name: string, bytes: Buffer): KeyRecord {
  const [json = "", sum] = bytes.toString().split("\n");
  if (sum !== checksum(json)) throw unavailable(`The blob ${name} is damaged. Restore it from a backup.`);
  const parsed = KeyRecord.extend({ version: z.literal(formatVersion) }).safeParse(JSON.parse(json));
  if (!parsed.success) throw unavailable(`The blob ${name} was written by a newer release of SPACE. Upgrade this one.`);
  return parsed.data;
}

function checksum(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}
