import { readFile, writeFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Size } from "../../../resources/size.ts";
import { copySparse } from "../disks.ts";
import { snapshotFiles, type Capture, type Machine } from "../engine.ts";
import { copyExtents, listExtents } from "../extents.ts";
import type { HostTools } from "../host-tools.ts";
import { connectIntoJail } from "../jail-socket.ts";
import type { VmmProcess } from "../vmm-process.ts";
import type { Workspace } from "../workspaces.ts";
import { findChangedPages } from "./changed-pages.ts";
import { Qmp } from "./qmp.ts";

export interface Parts {
  vmm: VmmProcess;
  workspace: Workspace;
  size: Size;
  tools: HostTools;
}

const RunState = z.object({ status: z.string() });
const mostCaptureAttempts = 20;

export class QemuMachine implements Machine {
  private isRestored = false;

  static async connect(parts: Parts): Promise<QemuMachine> {
    const { vmm, workspace } = parts;
    // The link comes first: a port that is restored with nobody at its other end can stay silent for good.
    const link = await connectIntoJail(join(workspace.directory, "sockets/link"), vmm.exited);
    const qmp = await Qmp.open(await connectIntoJail(join(workspace.directory, "sockets/qmp"), vmm.exited));
    return new QemuMachine(parts, qmp, link);
  }

  private constructor(
    private readonly parts: Parts,
    private readonly qmp: Qmp,
    private firstLink: Socket | undefined,
  ) {}

  get exited(): AbortSignal {
    return this.parts.vmm.exited;
  }

  readonly dial = (signal: AbortSignal): Promise<Socket> => {
    const link = this.firstLink;
    this.firstLink = undefined;
    return link ? Promise.resolve(link) : connectIntoJail(join(this.parts.workspace.directory, "sockets/link"), signal);
  };

  consoleTail(): string {
    return this.parts.vmm.consoleTail();
  }

  /** Loads the device state that QEMU inherited as `fd`. Memory needs no loading, since it is mapped. */
  async resumeFrom(fd: number): Promise<void> {
    this.isRestored = true;
    await this.qmp.execute("migrate-incoming", { uri: `fd:${fd}` });
    while (RunState.parse(await this.qmp.execute("query-status")).status === "inmigrate") await sleep(1);
    await this.qmp.execute("cont");
  }

  async snapshot(into: string): Promise<Capture> {
    const saved = snapshotFiles(into);
    await this.qmp.execute("stop");
    try {
      await copySparse(snapshotFiles(this.parts.workspace.directory).disk, saved.disk);
      // The serial port goes on moving bytes through the guest's memory after a stop, until its buffers are full.
      let state = await this.saveDevices();
      for (let attempt = 0; attempt < mostCaptureAttempts; attempt++) {
        const capture = await this.saveMemory(saved.memory);
        const before = state;
        state = await this.saveDevices();
        if (!state.equals(before)) continue;
        await writeFile(saved.state, state);
        return capture;
      }
      throw new Error("QEMU's devices did not come to rest.");
    } finally {
      await this.qmp.execute("cont");
    }
  }

  async destroy(): Promise<void> {
    this.firstLink?.destroy();
    await this.parts.vmm.kill();
    await this.parts.workspace.remove();
  }

  private async saveDevices(): Promise<Buffer> {
    // Despite its name this needs no Xen. It is the one command that saves devices without memory.
    await this.qmp.execute("xen-save-devices-state", { filename: "/vm/state", live: false });
    return readFile(snapshotFiles(this.parts.workspace.directory).state);
  }

  /** QEMU keeps no list of dirty pages outside a migration, so this takes all that changed since the start. */
  private async saveMemory(path: string): Promise<Capture> {
    const { vmm, workspace, size, tools } = this.parts;
    const sizeBytes = size.memoryMiB * 1024 * 1024;
    const own = snapshotFiles(workspace.directory).memory;
    const { source, changed } = this.isRestored
      ? await findChangedPages(Number(vmm.pid), sizeBytes)
      : { source: { path: own }, changed: await listExtents(tools, own) };
    await copyExtents(source, { path, sizeBytes }, changed);
    return { changed };
  }
}
