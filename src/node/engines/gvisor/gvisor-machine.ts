import type { Duplex } from "node:stream";
import type { Cgroups } from "../cgroups.ts";
import type { Capture, Machine } from "../engine.ts";
import type { Workspace } from "../workspaces.ts";
import type { Dozer, Dozing } from "./dozing.ts";
import { empty, machineFiles } from "./machine-files.ts";
import type { Runsc } from "./runsc.ts";
import type { CheckpointPacker } from "./snapshot/packer.ts";
import { setTimerSlack } from "./timer-slack.ts";

export interface Parts {
  runsc: Runsc;
  packer: CheckpointPacker;
  workspace: Workspace;
  cgroups: Cgroups | undefined;
  dozing: Dozing;
}

export class GvisorMachine implements Machine {
  private readonly exit = new AbortController();
  private readonly dozer: Dozer;
  private isFrozen = false;
  private isPaused = false;
  private capturing: Promise<unknown> = Promise.resolve();
  private exitReported: Promise<void> | undefined;

  constructor(private readonly parts: Parts) {
    const { exited, pid, link } = parts.runsc;
    this.dozer = parts.dozing.join((nanoseconds) => setTimerSlack(Number(pid), nanoseconds));
    link.onUse = () => this.dozer.rouse();
    const onExit = () => {
      this.dozer.leave();
      this.exitReported = this.reportExit();
    };
    if (exited.aborted) onExit();
    else exited.addEventListener("abort", onExit);
  }

  get exited(): AbortSignal {
    return this.exit.signal;
  }

  readonly dial = (): Promise<Duplex> => Promise.resolve().then(() => this.parts.runsc.link.dial());

  consoleTail(): string {
    return this.parts.runsc.consoleTail();
  }

  snapshot(into: string, { freeze } = { freeze: false }): Promise<Capture> {
    this.isFrozen ||= freeze;
    const capture = this.capture(into);
    this.capturing = capture.catch(() => undefined);
    return capture;
  }

  async thaw(): Promise<void> {
    if (this.isPaused) await this.parts.runsc.resume();
    this.isFrozen = this.isPaused = false;
    this.parts.runsc.link.release();
  }

  async destroy(): Promise<void> {
    await this.parts.runsc.kill();
    await Promise.all([this.capturing, this.exitReported]);
    await this.parts.workspace.remove();
  }

  private async capture(into: string): Promise<Capture> {
    const { checkpoint } = machineFiles(this.parts.workspace.directory);
    try {
      await empty(checkpoint);
      const stallMs = await this.checkpoint();
      return { ...(await this.parts.packer.pack(checkpoint, into)), stallMs };
    } finally {
      // A capture that has been packed must not fail now. The next one tries again.
      await empty(checkpoint).catch(() => undefined);
    }
  }

  /** Gives how long the guest was stopped for it. */
  private async checkpoint(): Promise<number> {
    const { runsc } = this.parts;
    const stoppedAt = performance.now();
    this.dozer.rouse();
    runsc.link.hold();
    try {
      if (this.isFrozen && !this.isPaused) {
        await runsc.pause();
        this.isPaused = true;
      }
      await runsc.checkpoint();
      return performance.now() - stoppedAt;
    } finally {
      if (!this.isFrozen) runsc.link.release();
    }
  }

  private async reportExit(): Promise<void> {
    const { cgroups, workspace } = this.parts;
    const cause = (await cgroups?.ranOutOfMemory(workspace.id))
      ? "The node ended the sandbox for lack of memory. Under gVisor, each file that it writes takes some too. Raise resources.memory."
      : "gVisor's kernel has exited.";
    this.exit.abort(new Error(cause));
  }
}
