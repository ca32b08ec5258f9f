import { SpaceError } from "../../../resources/errors.ts";

interface Entry<Tag> {
  tag: Tag;
  control: AbortController;
  done: Promise<unknown>;
}

/** Runs jobs one at a time, in order. Each has a tag, by which it can be called off, whether or not it has begun. */
export class JobLine<Tag> {
  private readonly entries = new Set<Entry<Tag>>();
  private current: Entry<Tag> | undefined;
  private last: Promise<unknown> = Promise.resolve();

  take<T>(tag: Tag, job: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const control = new AbortController();
    const result = this.last
      .then(() => {
        control.signal.throwIfAborted();
        this.current = entry;
        return job(control.signal);
      })
      .finally(() => this.entries.delete(entry));
    const entry: Entry<Tag> = { tag, control, done: result.catch(() => undefined) };
    this.entries.add(entry);
    this.last = entry.done;
    return result;
  }

  count(matches: (tag: Tag) => boolean): number {
    return this.matching(matches).length;
  }

  /** A job that has not begun no longer counts, so nobody waits for its turn to come. */
  callOff(matches: (tag: Tag) => boolean, reason: Error = new SpaceError("cancelled", "It was called off.")): void {
    for (const entry of this.matching(matches)) {
      entry.control.abort(reason);
      if (entry !== this.current) this.entries.delete(entry);
    }
  }

  /** Settles once no job that matches is waiting or under way. */
  async untilNone(matches: (tag: Tag) => boolean): Promise<void> {
    while (this.count(matches) > 0) await Promise.all(this.matching(matches).map(({ done }) => done));
  }

  private matching(matches: (tag: Tag) => boolean): Entry<Tag>[] {
    return [...this.entries].filter(({ tag }) => matches(tag));
  }
}
