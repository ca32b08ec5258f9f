import { SpaceError } from "../../../resources/errors.ts";
import type { BlobInfo, BlobStore } from "../../blobs/blobs.ts";
import {
  decodeEntry,
  digestOf,
  encodeClaim,
  isSnapshot,
  longestClaimBytes,
  type Entry,
  type SnapshotHeader,
} from "../format/entry.ts";
import { asCorruption, Corruption, encodeEnvelope } from "../format/envelope.ts";
import { entryName, lastSeq, logFolder, seqOfEntry, tombstoneName, type Slot } from "../format/names.ts";
import type { SessionRef } from "../repository.ts";
import { removeEntry } from "./pins.ts";

export interface Listed extends Slot, BlobInfo {
  isClaim: boolean;
}

/** The end of a log, which is all that the next entry must know. */
export interface Head {
  /** 0 for an empty log. */
  seq: number;
  digest: string;
  /** That of the latest claim, or -1. */
  run: number;
}

/** One session's entries. Nothing here needs a key. */
export class SessionLog {
  constructor(
    readonly blobs: BlobStore,
    readonly session: SessionRef,
  ) {}

  slot(seq: number): Slot {
    return { session: this.session, seq };
  }

  /** Newest first, and fetched `batch` at a time. */
  async *list({ below = lastSeq, batch = 4 } = {}): AsyncGenerator<Listed> {
    let after = below < lastSeq ? entryName(this.slot(below)) : undefined;
    for (let limit = batch; ; limit = Math.min(limit * 4, 1000)) {
      let count = 0;
      for await (const info of this.blobs.list({ prefix: logFolder(this.session), after, limit })) {
        const seq = seqOfEntry(info.name);
        if (seq !== undefined) yield { ...info, ...this.slot(seq), isClaim: info.sizeBytes <= longestClaimBytes };
        after = info.name;
        count++;
      }
      if (count < limit) return;
    }
  }

  async lastSeq(): Promise<number> {
    for await (const { seq } of this.list({ batch: 1 })) return seq;
    return 0;
  }

  bytes(seq: number): Promise<Buffer | undefined> {
    return this.blobs.get(entryName(this.slot(seq)));
  }

  async entry(seq: number): Promise<Entry | undefined> {
    const bytes = await this.bytes(seq);
    return bytes && decodeEntry(this.slot(seq), bytes);
  }

  /** Damage on the way is thrown, since the damaged entry may be the answer. */
  async newest(below = lastSeq): Promise<Entry<SnapshotHeader> | undefined> {
    for await (const { seq } of this.list({ below })) {
      const entry = await this.entry(seq);
      // It was removed, so a newer one may have landed since the listing.
      if (!entry) return this.newest(below);
      if (isSnapshot(entry)) return entry;
    }
    return undefined;
  }

  /** It looks past damage, so that a session with a damaged entry can still be rewound. */
  async head(): Promise<Head> {
    let top: Omit<Head, "run"> | undefined;
    for await (const { seq } of this.list({ batch: 1 })) {
      const bytes = await this.bytes(seq);
      if (!bytes) return this.head();
      top ??= { seq, digest: digestOf(bytes) };
      const entry = this.decoded(seq, bytes);
      if (!(entry instanceof Corruption)) return { ...top, run: entry.header.run };
    }
    return { seq: 0, digest: "", ...top, run: -1 };
  }

  /** Fails with `fenced` if the session is deleted, or a run after this one has claimed it. */
  async headFor(run: number): Promise<Head> {
    const [head] = await Promise.all([this.head(), this.requireLive()]);
    if (head.run > run) throw this.fenced(`run ${head.run} has taken over from run ${run}`);
    return head;
  }

  /** False if another entry has the slot. Fails with `fenced` if the session is deleted. */
  async append(seq: number, bytes: Buffer): Promise<boolean> {
    const created = await this.blobs.create(entryName(this.slot(seq)), bytes);
    if (!created && !(await this.bytes(seq))?.equals(bytes)) return false;
    const [last] = await Promise.all([this.lastSeq(), this.requireLive()]);
    if (last === seq) return true;
    // A caller that stalled for long may have filled the hole of an entry that is gone. Nothing follows such a one.
    const next = await this.entry(seq + 1).catch(asCorruption);
    if (next instanceof Corruption || next?.header.follows === digestOf(bytes)) return true;
    if (bytes.length > longestClaimBytes) await removeEntry(this.blobs, this.slot(seq), bytes);
    return false;
  }

  /** Undefined if another entry has the slot. */
  async appendClaim(head: Head, run: number): Promise<Head | undefined> {
    const bytes = encodeClaim(run, head.digest);
    return (await this.append(head.seq + 1, bytes)) ? { seq: head.seq + 1, digest: digestOf(bytes), run } : undefined;
  }

  async claim(run: number): Promise<Head> {
    for (;;) {
      const head = await this.headFor(run);
      const claimed = head.run === run ? head : await this.appendClaim(head, run);
      if (claimed) return claimed;
    }
  }

  /** The tombstone stays for ever: nothing else could tell a stale caller from one that begins a new session. */
  async delete(): Promise<void> {
    await this.blobs.create(tombstoneName(this.session), encodeEnvelope({ kind: "tombstone" }));
  }

  async isDeleted(): Promise<boolean> {
    return (await this.blobs.get(tombstoneName(this.session))) !== undefined;
  }

  async requireLive(): Promise<void> {
    if (await this.isDeleted()) throw this.fenced("it has been deleted");
  }

  fenced(reason: string): SpaceError {
    return new SpaceError("fenced", `Nothing can be added to session ${this.session.uid}: ${reason}.`);
  }

  private decoded(seq: number, bytes: Buffer): Entry | Corruption {
    try {
      return decodeEntry(this.slot(seq), bytes);
    } catch (error) {
      return asCorruption(error);
    }
  }
}
