import { SpaceError } from "../../../resources/errors.ts";

/** Runs jobs one at a time, in order. Each has a tag, by which it can be called off, whether or not it has begun. */
export class JobLine<Tag> {
  private readonly jobs = new Map<AbortController, Tag>();
  private last: Promise<unknown> = Promise.resolve();

  take<T>(tag: Tag, job: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const control = new AbortController();
    this.jobs.set(control, tag);
    const done = this.last
      .then(() => {
        control.signal.throwIfAborted();
        return job(control.signal);
      })
      .finally(() => this.jobs.delete(control));
    this.last = done.catch(() => undefined);
    return done;
  }

  count(matches: (tag: Tag) => boolean): number {
    return [...this.jobs.values()].filter(matches).length;
  }

  callOff(matches: (tag: Tag) => boolean, reason: Error = new SpaceError("cancelled", "It was called off.")): void {
    for (const [control, tag] of this.jobs) if (matches(tag)) control.abort(reason);
  }

  /** Settles when the jobs taken so far have ended. */
  async drained(): Promise<void> {
    await this.last;
  }
}
