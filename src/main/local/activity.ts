import type { Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Clock } from "../../resources/clock.ts";

const checkEveryMs = 5000;

/** Knows whether anybody needs the server: an attached command, an open request or tunnel, or a live sandbox. */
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

  /** Holds the server for each of these requests and WebSockets. A connection that is merely kept alive does not count. */
  follow(http: Server): void {
    http.prependListener("request", (_request, response: ServerResponse) => response.once("close", this.hold()));
    http.prependListener("upgrade", (_request, socket: Duplex) => socket.once("close", this.hold()));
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
