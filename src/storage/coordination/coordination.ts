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
  close(): Promise<void>;
}
