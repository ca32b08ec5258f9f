/** A token bucket, which starts full. */
export interface Rate {
  perSecond: number;
  /** How many tokens the bucket holds. */
  burst: number;
}

export interface Swap {
  /** Undefined: the key must hold nothing. */
  expected: string | undefined;
  /** Undefined removes the key. */
  next: string | undefined;
  ttlMs: number;
}

export interface NewEntry {
  value: string;
  /** The log keeps the newest `most` entries of each lane, so a busy lane pushes out only its own. */
  lane: { name: string; most: number };
}

export interface Append {
  entries: NewEntry[];
  /** From now until the whole log is forgotten. */
  ttlMs: number;
  /** Nothing is added if the last append that named a batch named this one. */
  batch?: string | undefined;
}

/** Ids are consecutive, so a gap counts what was pushed out. A log that is lost begins again with higher ones. */
export interface LogTail {
  /** The id before the log's first. 0 if there is no log. */
  origin: number;
  entries: { id: number; value: string }[];
}

/**
 * What replicas tell one another. Any entry may be lost at any time, so nothing that must last is kept here, and every
 * entry expires. Each call is atomic. A failure is a `SpaceError` with the code `unavailable`, and comes promptly.
 */
export interface Coordination {
  get(key: string): Promise<string | undefined>;
  set(key: string, value: string, ttlMs: number): Promise<void>;
  /** Writes only if the key holds what is expected. Gives what it held, so the write happened if the two are equal. */
  swap(key: string, swap: Swap): Promise<string | undefined>;
  /** Takes a token and gives 0, or takes none and gives the milliseconds until there is one. */
  take(bucket: string, rate: Rate): Promise<number>;
  append(log: string, append: Append): Promise<void>;
  /** Every entry with a higher id than `after`, oldest first. */
  read(log: string, after: number): Promise<LogTail>;
  /** Calls `wake` when the log may have grown, until the result is called. It can miss an append during an outage. */
  watch(log: string, wake: () => void): () => void;
  close(): Promise<void>;
}
