/** Lets any number of tasks sleep until something may have changed. Each then looks for itself. */
export class Wakeup {
  private readonly sleepers = new Set<() => void>();

  /** Throws the reason of an abort. */
  async wait(signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    await new Promise<void>((resolve) => {
      const wake = () => {
        this.sleepers.delete(wake);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      this.sleepers.add(wake);
      signal?.addEventListener("abort", wake);
    });
    signal?.throwIfAborted();
  }

  notify(): void {
    for (const wake of this.sleepers) wake();
  }
}
