import type { Clock } from "../../resources/clock.ts";

/** How long a host must be silent before bytes that were held back for masking go out after all. */
export const pauseMs = 250;

/** The next item of an iterator, or "pause" if it is slow to come. After a pause, the same item is asked for again. */
export class Pauses<Item> {
  private readonly iterator: AsyncIterator<Item>;
  private pending: Promise<IteratorResult<Item>> | undefined;

  constructor(
    items: AsyncIterable<Item>,
    private readonly clock: Clock,
  ) {
    this.iterator = items[Symbol.asyncIterator]();
  }

  async next(mayPause: boolean): Promise<Item | "pause" | undefined> {
    const pending = (this.pending ??= this.iterator.next());
    if (mayPause) {
      const hasCome = await new Promise((resolve) => {
        const cancel = this.clock.after(pauseMs, () => resolve(false));
        const onCome = () => {
          cancel();
          resolve(true);
        };
        pending.then(onCome, onCome);
      });
      if (!hasCome) return "pause";
    }
    this.pending = undefined;
    const result = await pending;
    return result.done ? undefined : result.value;
  }
}
