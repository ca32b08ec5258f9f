import { LRUCache } from "lru-cache";
import type { Clock } from "../../resources/clock.ts";
import type { BlobStore } from "../blobs/blobs.ts";
import { KeyRecords, type StoredRecord } from "./records.ts";

interface Memory {
  record: StoredRecord | undefined;
  /** Since when every check has found that record's key revoked, or named by nobody. */
  lostSinceMs: number | undefined;
  usedAtMs: number;
}

/** After so long unused, another replica has been leading. It may have rewrapped, and the old key be rightly gone. */
const lifeMs = 10 * 60_000;

/** Also keeps what was last read, for when the blob store is down. It holds nothing in the clear. */
export class RememberedRecords extends KeyRecords {
  private readonly memories = new LRUCache<string, Memory>({ max: 20_000 });

  constructor(
    blobs: BlobStore,
    private readonly clock: Clock,
  ) {
    super(blobs);
  }

  override async newest(tenant: string): Promise<StoredRecord | undefined> {
    const record = await super.newest(tenant);
    if (!record) return undefined;
    const memory = this.memoryOf(tenant);
    if (memory.record?.generation !== record.generation) memory.lostSinceMs = undefined;
    memory.record = record;
    return record;
  }

  /** A store that has lost a record is given it back, since nodes may be sealing snapshots with its data key. */
  async newestOrPutBack(tenant: string): Promise<StoredRecord | undefined> {
    const stored = await this.newest(tenant);
    const lost = stored ? undefined : this.lastRead(tenant);
    return lost ? this.add(tenant, { ...lost, generation: lost.generation - 1 }, lost) : stored;
  }

  lastRead(tenant: string): StoredRecord | undefined {
    return this.memoryOf(tenant).record;
  }

  /** Notes what a check found, and gives how long the record's key has been lost without a break. */
  noteCheck(tenant: string, { isLost }: { isLost: boolean }): number {
    const memory = this.memoryOf(tenant);
    memory.lostSinceMs = isLost ? (memory.lostSinceMs ?? memory.usedAtMs) : undefined;
    return memory.usedAtMs - (memory.lostSinceMs ?? memory.usedAtMs);
  }

  private memoryOf(tenant: string): Memory {
    const usedAtMs = this.clock.now();
    const kept = this.memories.get(tenant);
    const isFresh = kept && usedAtMs - kept.usedAtMs < lifeMs;
    const memory = { record: undefined, lostSinceMs: undefined, ...(isFresh && kept), usedAtMs };
    this.memories.set(tenant, memory);
    return memory;
  }
}
