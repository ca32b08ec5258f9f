/** Who in this process is waiting for which log to grow. */
export class Watchers {
  private readonly byLog = new Map<string, Set<() => void>>();

  add(log: string, wake: () => void): () => void {
    const watchers = this.byLog.get(log) ?? new Set();
    this.byLog.set(log, watchers.add(wake));
    return () => {
      if (watchers.delete(wake) && watchers.size === 0) this.byLog.delete(log);
    };
  }

  wake(log: string): void {
    for (const wake of this.byLog.get(log) ?? []) wake();
  }

  wakeAll(): void {
    for (const log of this.byLog.keys()) this.wake(log);
  }
}
