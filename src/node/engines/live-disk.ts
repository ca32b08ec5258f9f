import { stat, utimes } from "node:fs/promises";
import type { HostTools } from "./host-tools.ts";
import { PageCopier } from "./page-copier.ts";

/** One capture's copy of a disk. */
export interface DiskCopy {
  /** Does nothing if the disk has not been written since the last pass, or the last capture that succeeded. */
  pass(): Promise<void>;
  close(): Promise<void>;
  /** Called once the whole capture has succeeded. Says whether it holds the disk. */
  settle(): boolean;
}

/**
 * The disk of a running machine. Neither VMM says which blocks it writes, but any write sets the file's time. So each
 * pass first sets that to zero, and a disk whose time is still zero needs no copying.
 */
export class LiveDisk {
  /** Until a capture has succeeded with the disk in it, the time says nothing of what the caller has. */
  private isOwed = true;

  constructor(
    private readonly tools: HostTools,
    private readonly path: string,
    private readonly sizeBytes: number,
  ) {}

  copyTo(path: string): DiskCopy {
    const copier = new PageCopier(this.tools, { path: this.path }, { path, sizeBytes: this.sizeBytes });
    let isCopied = false;
    return {
      pass: async () => {
        const isBehind = (this.isOwed && !isCopied) || (await stat(this.path)).mtimeMs !== 0;
        if (!isBehind) return;
        this.isOwed = true;
        await utimes(this.path, 0, 0);
        await copier.pass();
        isCopied = true;
      },
      close: () => copier.close(),
      settle: () => {
        this.isOwed = false;
        return isCopied;
      },
    };
  }
}
