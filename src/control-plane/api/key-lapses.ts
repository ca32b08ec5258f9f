import { keyExpiresAtMs, type ApiKey, type ApiKeySpec, type ApiKeyStatus } from "../../resources/api-key.ts";
import type { Clock } from "../../resources/clock.ts";
import type { Cache } from "./services/cache.ts";

export type Lapse = "revoked" | "expired";

/** A mirror that skips ahead may never show a short-lived key, nor so its removal. Such a key is polled. */
const unmirroredPollMs = 5000;

type Review = (key: ApiKey | undefined) => void;

/** Tells open requests when their key stops being good. */
export class KeyLapses {
  private readonly reviewsByUid = new Map<string, Set<Review>>();

  constructor(
    private readonly keys: Cache<ApiKeySpec, ApiKeyStatus>,
    private readonly clock: Clock,
  ) {
    keys.mirror.subscribe((_, current, previous) => {
      const uid = (current ?? previous)?.metadata.uid ?? "";
      for (const review of this.reviewsByUid.get(uid) ?? []) review(current);
    });
  }

  /** Calls `onLapse` if the key is revoked or expires before `signal` aborts. */
  watch(key: ApiKey, signal: AbortSignal, onLapse: (lapse: Lapse) => void): void {
    if (signal.aborted) return;
    const { uid, name } = key.metadata;
    let newest = key;
    let cancelTimer: (() => void) | undefined;

    const poll = () => this.keys.store.get(this.keys.kind, { name }).then(review, () => review(newest));
    const review: Review = (current) => {
      cancelTimer?.();
      if (signal.aborted) return;
      if (current?.metadata.uid !== uid || current.metadata.deletionTimestamp) {
        onLapse("revoked");
        return;
      }
      if (current.metadata.generation > newest.metadata.generation) newest = current;
      const leftMs = keyExpiresAtMs(newest) - this.clock.now();
      if (leftMs <= 0) {
        onLapse("expired");
        return;
      }
      if (this.keys.mirror.get({ name })?.metadata.uid !== uid) {
        cancelTimer = this.clock.after(Math.min(leftMs, unmirroredPollMs), () => void poll());
      } else if (leftMs < Infinity) cancelTimer = this.clock.after(leftMs, () => review(newest));
    };

    const reviews = this.reviewsByUid.get(uid) ?? new Set();
    this.reviewsByUid.set(uid, reviews.add(review));
    signal.addEventListener("abort", () => {
      cancelTimer?.();
      reviews.delete(review);
      if (reviews.size === 0) this.reviewsByUid.delete(uid);
    });
    review(key);
  }
}
