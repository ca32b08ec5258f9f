import type { Clock } from "../../resources/clock.ts";

const checkEveryMs = 5000;

/** Knows whether anybody needs the server: an attached command, an open request, or a live sandbox. */
export class Activity {
  #holds = 0;
  #lastUsedMs: number;

  constructor(
    private readonly clock: Clock,
    private readonly hasLiveSandbox: () => Promise<boolean>,
  ) {
    this.#lastUsedMs = clock.now();
  }

  /** The server is in use until the returned function is called. */
  hold(): () => void {
    this.#holds++;
    return () => {
      this.#holds--;
      this.#lastUsedMs = this.clock.now();
    };
  }

  /** Whether nothing needs the server but the caller's own holds. When in doubt, something does. */
  async isIdle(ownHolds = 0): Promise<boolean> {
    const isLive = await this.hasLiveSandbox().catch(() => true);
    return !isLive && this.#holds <= ownHolds;
  }

  /** Calls `action` once the server has been idle for `idleMs` on end, unless `signal` aborts first. */
  whenIdleFor(idleMs: number, signal: AbortSignal, action: () => void): void {
    const check = async () => {
      if (signal.aborted) return;
      if (!(await this.isIdle())) this.#lastUsedMs = this.clock.now();
      const leftMs = this.#lastUsedMs + idleMs - this.clock.now();
      if (leftMs <= 0) action();
      else this.clock.after(Math.min(leftMs, checkEveryMs), () => void check());
    };
    void check();
  }
}
