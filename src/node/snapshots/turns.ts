import type { Clock } from "../../resources/clock.ts";

/** Work that has had its turn for this long is more likely waiting for the network than using the node. */
export const longestTurnMs = 5000;

/** Lets a few pieces of heavy work run at once. One that overstays goes on, but no longer holds the others up. */
export class Turns {
  private readonly waiting: (() => void)[] = [];

  constructor(
    private free: number,
    private readonly clock: Clock,
  ) {}

  /** Urgent work goes to the front of the line. */
  async take<T>(isUrgent: boolean, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.free > 0) this.free--;
    else if (!(await this.wait(isUrgent, signal))) signal.throwIfAborted();

    let hasTurn = true;
    const passOn = () => {
      if (!hasTurn) return;
      hasTurn = false;
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    };
    const cancel = this.clock.after(longestTurnMs, passOn);
    try {
      return await work();
    } finally {
      cancel();
      passOn();
    }
  }

  /** False if it gave up. */
  private wait(isUrgent: boolean, signal: AbortSignal): Promise<boolean> {
    return new Promise((resolve) => {
      const admit = () => {
        signal.removeEventListener("abort", giveUp);
        resolve(true);
      };
      const giveUp = () => {
        this.waiting.splice(this.waiting.indexOf(admit), 1);
        resolve(false);
      };
      signal.addEventListener("abort", giveUp, { once: true });
      if (isUrgent) this.waiting.unshift(admit);
      else this.waiting.push(admit);
    });
  }
}
