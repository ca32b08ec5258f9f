import { LRUCache } from "lru-cache";
import type { NodeFrame } from "../format/nodes.ts";

/** Enough to keep what one fold has read until the next. */
const keptCommits = 8;

/** Decoded frames of page maps, by their keys. It holds nothing that a guest wrote. */
export class NodeCache {
  /** Its clock counts commits, from 1, since the library takes 0 for no time at all. */
  private commits = 1;
  readonly frames = new LRUCache<string, Promise<NodeFrame>>({
    max: 512,
    perf: { now: () => this.commits },
    ttl: keptCommits + 1,
    ttlResolution: 0,
    updateAgeOnGet: true,
  });

  /** Forgets the frames that have long gone unused. Each commit replaces one, which a session would otherwise pile up. */
  countCommit(): void {
    this.commits++;
    this.frames.purgeStale();
  }
}
