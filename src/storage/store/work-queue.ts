import type { Clock } from "../../resources/clock.ts";
import { keyOf, type ObjectKey } from "../../resources/kind.ts";

export interface WorkQueueOptions {
  /** Brings one object to its spec. It rereads the world, and is safe to run twice. A throw means "try again". */
  reconcile(key: ObjectKey): Promise<void>;
  onError(error: unknown, key: ObjectKey, failures: number): void;
  concurrency: number;
  clock: Clock;
}

const firstRetryMs = 10;
const longestRetryMs = 30_000;

/** Keys that need reconciling. A key is queued at most once, never runs beside itself, and backs off while it fails. */
export class WorkQueue {
  private readonly waiting = new Map<string, ObjectKey>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly timers = new Map<string, () => void>();
  private readonly failures = new Map<string, number>();
  private stopped = false;

  constructor(private readonly options: WorkQueueOptions) {}

  get depth(): number {
    return this.waiting.size;
  }

  add({ namespace, name }: ObjectKey): void {
    if (this.stopped) return;
    this.waiting.set(keyOf({ namespace, name }), { namespace, name });
    this.dispatch();
  }

  /** Adds the key later. Any run of the key before then cancels this, so each run asks for the next one it needs. */
  addAfter({ namespace, name }: ObjectKey, delayMs: number): void {
    if (this.stopped) return;
    const id = keyOf({ namespace, name });
    this.cancelTimer(id);
    this.timers.set(
      id,
      this.options.clock.after(delayMs, () => this.add({ namespace, name })),
    );
  }

  /** Drops what waits, and settles when what runs has finished. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.waiting.clear();
    for (const id of this.timers.keys()) this.cancelTimer(id);
    await Promise.all(this.running.values());
  }

  private dispatch(): void {
    for (const [id, key] of this.waiting) {
      if (this.running.size >= this.options.concurrency) return;
      if (this.running.has(id)) continue;
      this.waiting.delete(id);
      this.cancelTimer(id);
      this.running.set(id, this.run(id, key));
    }
  }

  private async run(id: string, key: ObjectKey): Promise<void> {
    // Yield first, so that the key counts as running before its reconciler can add it again.
    await Promise.resolve();
    try {
      await this.options.reconcile(key);
      this.failures.delete(id);
    } catch (error) {
      const failures = (this.failures.get(id) ?? 0) + 1;
      this.failures.set(id, failures);
      this.options.onError(error, key, failures);
      this.addAfter(key, Math.min(firstRetryMs * 2 ** (failures - 1), longestRetryMs));
    }
    this.running.delete(id);
    this.dispatch();
  }

  private cancelTimer(id: string): void {
    this.timers.get(id)?.();
    this.timers.delete(id);
  }
}
