import { LRUCache } from "lru-cache";
import type { VerifyReport } from "../../../resources/snapshot.ts";
import type { Access } from "../access.ts";
import { decodeEntry, isSnapshot, openEntry } from "../format/entry.ts";
import { asCorruption, Corruption } from "../format/envelope.ts";
import { isBase, snapshotId } from "../format/names.ts";
import { frameKey, refKey, type Ref } from "../format/nodes.ts";
import type { Images } from "../images/images.ts";
import type { Listed, SessionLog } from "../log/session-log.ts";
import { cached, PackReader } from "../pages/pack-reader.ts";
import { rootLevel } from "../pages/page-map.ts";

const mostSnapshotsNamed = 100;

export async function verify(
  access: Access,
  logs: SessionLog[],
  images: Images,
  signal: AbortSignal,
): Promise<VerifyReport> {
  const checker = new Checker(access, images, signal);
  const problems = new Map<string, VerifyReport["problems"][number]>();
  let snapshots = 0;
  for (const log of logs) {
    if (await log.isDeleted()) continue;
    for await (const listed of log.list({ batch: 1000 })) {
      signal.throwIfAborted();
      const damage = await checker.entry(log, listed).catch((error: unknown) => [asCorruption(error)]);
      // What was removed in the meantime may have been collected too.
      if (damage.length > 0 && ((await log.isDeleted()) || !(await log.bytes(listed.seq)))) continue;
      const counts = !listed.isClaim && !isBase(log.session.uid);
      if (counts) snapshots++;
      for (const { object, fault } of distinct([damage])) {
        const problem = problems.get(object) ?? { object, message: `It ${fault}.`, snapshots: [] };
        if (counts && problem.snapshots.length < mostSnapshotsNamed) problem.snapshots.push(snapshotId(listed));
        problems.set(object, problem);
      }
    }
  }
  return { snapshots, checkedBytes: checker.checkedBytes, problems: [...problems.values()] };
}

function distinct(damage: Corruption[][]): Corruption[] {
  return [...new Map(damage.flat().map((corruption) => [corruption.object, corruption])).values()];
}

/** Finds what is damaged beneath an entry. What snapshots share is checked once. */
class Checker {
  private readonly reader: PackReader;
  private readonly checked = new LRUCache<string, Promise<Corruption[]>>({
    maxSize: 200_000,
    sizeCalculation: () => 1,
  });
  private otherBytes = 0;

  constructor(
    private readonly access: Access,
    private readonly images: Images,
    private readonly signal: AbortSignal,
  ) {
    this.reader = new PackReader(access, signal);
  }

  get checkedBytes(): number {
    return this.otherBytes + this.reader.openedBytes;
  }

  async entry(log: SessionLog, listed: Listed): Promise<Corruption[]> {
    const bytes = await log.bytes(listed.seq);
    this.otherBytes += bytes?.length ?? 0;
    const entry = bytes && decodeEntry(listed, bytes);
    if (!entry || !isSnapshot(entry)) return [];
    const damage: Corruption[][] = [];
    const { files, needs } = (await openEntry(this.access.key, entry)).body;
    for (const { root } of Object.values(files)) {
      if (root) damage.push(await this.node(root, rootLevel));
    }
    // A disk-only snapshot boots on its node's own kernel and tools.
    for (const digest of files.memory ? entry.header.images : [needs.images.root])
      damage.push(await this.image(digest));
    return damage.flat();
  }

  private node(ref: Ref, level: number): Promise<Corruption[]> {
    return this.once(refKey(ref), async () => {
      const children = (await this.reader.node(ref)).filter((child) => child !== undefined);
      if (level === 0) return distinct(await Promise.all(children.map((child) => this.frame(child))));
      const damage: Corruption[][] = [];
      for (const child of children) damage.push(await this.node(child, level - 1));
      return distinct(damage);
    });
  }

  private frame({ frame }: Ref): Promise<Corruption[]> {
    return this.once(frameKey(frame), () => this.reader.frames(frame.pack, [frame.index]).then(() => []));
  }

  private image(digest: string): Promise<Corruption[]> {
    return this.once(digest, async () => {
      for await (const chunk of this.images.read(digest)) {
        this.signal.throwIfAborted();
        this.otherBytes += chunk.length;
      }
      return [];
    });
  }

  private once(key: string, check: () => Promise<Corruption[]>): Promise<Corruption[]> {
    return cached(this.checked, key, () => check().catch((error: unknown) => [asCorruption(error)]));
  }
}
