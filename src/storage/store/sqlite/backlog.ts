import type { Resource } from "../../../resources/kind.ts";
import type { Change } from "../store.ts";

export type Written = Exclude<Change<Resource>, { type: "reset" }>;

export const longestBacklog = 1024;

/** The changes that one watcher has yet to take. One that falls too far behind loses them, and starts over. */
export class Backlog {
  /** Undefined while the watcher needs a reset, which will cover whatever happens until then. */
  private changes: Written[] | undefined;
  private wake: (() => void) | undefined;
  private ended = false;

  constructor(readonly kind: string) {}

  push(change: Written): void {
    if (this.changes?.length === longestBacklog) this.changes = undefined;
    this.changes?.push(change);
    this.wake?.();
  }

  end(): void {
    this.ended = true;
    this.wake?.();
  }

  /** `readAll` is synchronous, so no write can fall between a reset and the changes that follow it. */
  async *drain(readAll: () => Resource[]): AsyncGenerator<Change<Resource>> {
    while (!this.ended) {
      const change = this.changes?.shift();
      if (change) {
        yield change;
      } else if (this.changes) {
        await new Promise<void>((resolve) => (this.wake = resolve));
      } else {
        this.changes = [];
        yield { type: "reset", items: readAll() };
      }
    }
  }
}
