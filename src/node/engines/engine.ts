import { join } from "node:path";
import type { Dial } from "../../protocol/link/host-link.ts";
import type { EngineOffer } from "../../resources/isolation.ts";
import type { Size } from "../../resources/size.ts";

/** Paths of read-only files that every engine starts its guests from. */
export interface GuestImages {
  kernel: string;
  initramfs: string;
  /** The drive that holds space-daemon. */
  tools: string;
  /** The template's file system. */
  root: string;
}

export interface MachineSpec {
  images: GuestImages;
  size: Size;
}

/** Runs guests. A failure to start is a `start_failed` error that quotes the console, and leaves nothing behind. */
export interface Engine {
  readonly offer: EngineOffer;
  /** A snapshot restores only on an engine whose fingerprint is the same. */
  readonly fingerprint: string;
  /** Starts a kernel, with an empty disk. */
  boot(spec: MachineSpec): Promise<Machine>;
  /** Carries on from a snapshot, which is not changed, and must not change while the machine lives. */
  restore(spec: MachineSpec, snapshot: string): Promise<Machine>;
}

export interface Machine {
  /** Reaches the daemon's end of the link. */
  readonly dial: Dial;
  /** Aborts when the VMM has exited, for whatever cause. */
  readonly exited: AbortSignal;
  /** The last of what the VMM and the guest's console printed. */
  consoleTail(): string;
  /**
   * Memory and disk from one instant, as the files of a snapshot, into an empty directory. One call at a time.
   * The guest is running again when this settles, and after a failure the next capture is complete without this one.
   */
  snapshot(into: string): Promise<Capture>;
  /** Leaves no process and no file behind. Safe to call twice. */
  destroy(): Promise<void>;
}

export interface Extent {
  offset: number;
  length: number;
}

export interface Capture {
  /**
   * The parts of the memory file that hold data. The rest of memory is as it was in the machine's last capture, or in
   * the snapshot that it was restored from. After a boot it is zero, so the first capture is a whole snapshot.
   */
  changed: Extent[];
}

/** A snapshot is a directory of these files. Memory and disk are raw and sparse; the state is the engine's own. */
export function snapshotFiles(directory: string) {
  return { state: join(directory, "state"), memory: join(directory, "memory"), disk: join(directory, "disk") };
}

/** For every engine. A panic reboots at once, and a reboot ends the VMM. */
export const kernelArguments = ["console=ttyS0", "quiet", "panic=-1", "cryptomgr.notests"];
