import { createHash, randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { expect } from "vitest";
import { SpaceError } from "../../../src/resources/errors.ts";
import type { BlobStore } from "../../../src/storage/blobs/blobs.ts";
import { gather } from "../../../src/storage/snapshots/ahead.ts";
import { openRepository } from "../../../src/storage/snapshots/open.ts";
import type { NewSnapshot, Repository, SessionRef, Snapshot } from "../../../src/storage/snapshots/repository.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { digestOf, FakeGuest, needs, range, restore, signal } from "./guest.ts";

export const tenant = "acme";
export const newSession = (of = tenant): SessionRef => ({ tenant: of, uid: randomUUID() });
export const template = new FakeGuest().write("state", [0, 1], 1).write("memory", range(100), 2).write("disk", [0], 3);

/** A repository on a store, with a fixed key for each tenant. */
export class World {
  readonly repository: Repository;
  revoked = false;
  keyCalls = 0;

  constructor(
    readonly blobs: BlobStore,
    readonly clock = new ManualClock(),
  ) {
    const keys = async (name: string) => {
      this.keyCalls++;
      if (this.revoked) throw new SpaceError("key_revoked", "The key is revoked.");
      return createHash("sha256").update(name).digest();
    };
    this.repository = openRepository({ blobs, keys, clock });
  }

  /** Claims a run. `from` is the guest of the session's newest snapshot, and `base` the template of a new session. */
  async start({ session = newSession(), run = 1, from, base }: Start = {}) {
    await this.repository.claim(session, run);
    const writer = await this.repository.openWriter(session, run);
    let parent = from ?? base;
    const commit = async (guest: FakeGuest, overrides: Partial<NewSnapshot> = {}) => {
      this.clock.advance(1000);
      const snapshot = await writer.commit(
        {
          takenMs: this.clock.now(),
          cause: "Rolling",
          needs,
          defaults: { user: "user", env: {} },
          changes: guest.changesFrom(parent),
          base: base && { id: "template/1", read: () => base.changesFrom() },
          ...overrides,
        },
        signal,
      );
      parent = guest;
      return snapshot;
    };
    return { session, writer, commit };
  }

  fork(source: Snapshot, into = newSession(), run = 1, diskOnly = false): Promise<Snapshot> {
    return this.repository.branch({ source, into, run, requestId: `request-${run}`, diskOnly });
  }

  /** The sessions that are named keep only what never expires, unless it is the quota that is to trim them. */
  tidy(named: SessionRef[] = [], quotaBytes?: number) {
    const retentionSeconds = quotaBytes === undefined ? 0 : 3600;
    this.clock.advance(1);
    return this.repository.tidy(
      tenant,
      { retentionSeconds: new Map(named.map(({ uid }) => [uid, retentionSeconds])), quotaBytes },
      signal,
    );
  }

  async ids(session: SessionRef): Promise<string[]> {
    return (await this.repository.list(session, { limit: 1000 })).items.map(({ id }) => id);
  }

  async names(prefix = "snapshots/"): Promise<string[]> {
    return (await gather(this.blobs.list({ prefix }))).map(({ name }) => name);
  }

  async expectRestores(snapshot: Snapshot | undefined, guest: FakeGuest): Promise<void> {
    expect(snapshot && (await restore(this.repository, snapshot)).summary).toEqual(guest.summary);
  }

  /** What a node would have stored before its first commit. */
  async storeImages(): Promise<void> {
    for (const image of ["k", "i", "t", "r"]) {
      await this.repository.images.ensure(digestOf(image), () => Readable.from([Buffer.from(image)]));
    }
  }

  async expectSound(): Promise<void> {
    await this.storeImages();
    expect((await this.repository.verify({ tenant }, signal)).problems).toEqual([]);
  }

  /** Nothing leaks: once these sessions are deleted, the tenant holds nothing. */
  async expectFreedWith(sessions: SessionRef[]): Promise<void> {
    for (const session of sessions) await this.repository.deleteSession(session);
    expect((await this.tidy()).storedBytes).toBe(0);
  }

  async flipBit(name: string, position: number): Promise<() => Promise<void>> {
    const sound = (await this.blobs.get(name))!;
    const damaged = Buffer.from(sound);
    damaged[position < 0 ? sound.length + position : position]! ^= 2;
    await this.blobs.put(name, damaged);
    return () => this.blobs.put(name, sound);
  }
}

interface Start {
  session?: SessionRef;
  run?: number;
  from?: FakeGuest;
  base?: FakeGuest;
}

export const failsWith = (code: string) => expect.objectContaining({ code });
