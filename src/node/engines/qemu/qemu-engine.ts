import { mkdir, open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { EngineOffer } from "../../../resources/isolation.ts";
import { copySparse, makeDisk, makeSparseFile } from "../disks.ts";
import { snapshotFiles, type Engine, type Machine, type MachineSpec } from "../engine.ts";
import type { HostTools } from "../host-tools.ts";
import { bubblewrap, handOver } from "../jail-files.ts";
import { launch } from "../launch.ts";
import { VmmProcess } from "../vmm-process.ts";
import type { Workspace, Workspaces } from "../workspaces.ts";
import { qemuArguments, qemuProgram, type Accelerator } from "./arguments.ts";
import { jailArguments } from "./jail.ts";
import { QemuMachine } from "./qemu-machine.ts";

export interface QemuSetup {
  version: string;
  accelerator: Accelerator;
  /** What of the host's CPU a guest can come to depend on. */
  hostCpu: string;
  tools: HostTools;
}

/** QEMU's `microvm` machine under bubblewrap. */
export class QemuEngine implements Engine {
  readonly offer: EngineOffer;
  readonly fingerprint: string;

  constructor(
    private readonly setup: QemuSetup,
    private readonly workspaces: Workspaces,
  ) {
    const { version, accelerator, hostCpu } = setup;
    this.offer = { name: "qemu", version, isolation: accelerator.type === "kvm" ? "Hardware" : "Emulated" };
    const sampleArguments = qemuArguments(accelerator, { cpu: 1, memoryMiB: 1, diskMiB: 1 }, "boot");
    this.fingerprint = JSON.stringify([version, sampleArguments, accelerator.type === "kvm" ? hostCpu : ""]);
  }

  boot(spec: MachineSpec): Promise<Machine> {
    return launch(this.workspaces, {
      spawn: async (workspace) => {
        const { disk, memory } = snapshotFiles(workspace.directory);
        await Promise.all([makeDisk(disk, spec.size.diskMiB), makeSparseFile(memory, spec.size.memoryMiB)]);
        return new VmmProcess(bubblewrap(), await this.prepareJail(workspace, spec));
      },
      connect: (vmm, workspace) => QemuMachine.connect({ vmm, workspace, size: spec.size, tools: this.setup.tools }),
    });
  }

  restore(spec: MachineSpec, snapshot: string): Promise<Machine> {
    const saved = snapshotFiles(snapshot);
    return launch(this.workspaces, {
      spawn: async (workspace) => {
        await copySparse(saved.disk, snapshotFiles(workspace.directory).disk);
        const args = await this.prepareJail(workspace, spec, saved.memory);
        const state = await open(saved.state);
        try {
          return new VmmProcess(bubblewrap(), args, [state.fd]);
        } finally {
          await state.close();
        }
      },
      connect: async (vmm, workspace) => {
        const machine = await QemuMachine.connect({ vmm, workspace, size: spec.size, tools: this.setup.tools });
        await machine.resumeFrom(3);
        return machine;
      },
    });
  }

  private async prepareJail({ directory, uid }: Workspace, { images, size }: MachineSpec, snapshotMemory?: string) {
    const { accelerator, tools } = this.setup;
    const { state, disk, memory } = snapshotFiles(directory);
    const writable = { state, disk, sockets: join(directory, "sockets"), ...(!snapshotMemory && { memory }) };
    const readOnly = {
      ...images,
      "preload.so": tools.qemuPreload,
      ...(snapshotMemory && { "snapshot-memory": snapshotMemory }),
    };
    await Promise.all([mkdir(writable.sockets), writeFile(state, "")]);
    await handOver({ readOnly, writable }, uid);
    return jailArguments({ readOnly, writable, uid, withKvm: accelerator.type === "kvm", preload: "preload.so" }, [
      qemuProgram,
      ...qemuArguments(accelerator, size, snapshotMemory ? "restore" : "boot"),
    ]);
  }
}
