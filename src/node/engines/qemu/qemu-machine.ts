import { copyFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { copySparse } from "../disks.ts";
import { snapshotFiles, type Machine } from "../engine.ts";
import { connectIntoJail } from "../jail-socket.ts";
import type { VmmProcess } from "../vmm-process.ts";
import type { Workspace } from "../workspaces.ts";
import { Qmp } from "./qmp.ts";

const RunState = z.object({ status: z.string() });

export class QemuMachine implements Machine {
  static async connect(vmm: VmmProcess, workspace: Workspace): Promise<QemuMachine> {
    // The link comes first: a port that is restored with nobody at its other end can stay silent for good.
    const link = await connectIntoJail(join(workspace.directory, "sockets/link"), vmm.exited);
    const qmp = await Qmp.open(await connectIntoJail(join(workspace.directory, "sockets/qmp"), vmm.exited));
    return new QemuMachine(vmm, workspace, qmp, link);
  }

  private constructor(
    private readonly vmm: VmmProcess,
    private readonly workspace: Workspace,
    private readonly qmp: Qmp,
    private firstLink: Socket | undefined,
  ) {}

  get exited(): AbortSignal {
    return this.vmm.exited;
  }

  readonly dial = (signal: AbortSignal): Promise<Socket> => {
    const link = this.firstLink;
    this.firstLink = undefined;
    return link ? Promise.resolve(link) : connectIntoJail(join(this.workspace.directory, "sockets/link"), signal);
  };

  consoleTail(): string {
    return this.vmm.consoleTail();
  }

  /** Loads the device state that QEMU inherited as `fd`. Memory needs no loading, since it is mapped. */
  async resumeFrom(fd: number): Promise<void> {
    await this.qmp.execute("migrate-incoming", { uri: `fd:${fd}` });
    while (RunState.parse(await this.qmp.execute("query-status")).status === "inmigrate") await sleep(1);
    await this.qmp.execute("cont");
  }

  async snapshot(into: string): Promise<void> {
    const own = snapshotFiles(this.workspace.directory);
    const saved = snapshotFiles(into);
    await this.qmp.execute("stop");
    try {
      // Despite its name this needs no Xen. It is the one command that saves devices without memory.
      await this.qmp.execute("xen-save-devices-state", { filename: "/vm/state", live: false });
      await Promise.all([
        copyFile(own.state, saved.state),
        copySparse(own.disk, saved.disk),
        copySparse(own.memory, saved.memory),
      ]);
    } finally {
      await this.qmp.execute("cont");
    }
  }

  async destroy(): Promise<void> {
    this.firstLink?.destroy();
    await this.vmm.kill();
    await this.workspace.remove();
  }
}
