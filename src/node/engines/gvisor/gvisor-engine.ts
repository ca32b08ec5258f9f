import { availableParallelism } from "node:os";
import { systemClock } from "../../../resources/clock.ts";
import { SpaceError } from "../../../resources/errors.ts";
import type { Artifacts } from "../../images/artifacts.ts";
import { inCgroups, type Cgroups } from "../cgroups.ts";
import { longestStallMs, type Engine, type GuestImages, type Machine, type MachineSpec } from "../engine.ts";
import type { HostCpu } from "../host-cpu.ts";
import type { HostTools } from "../host-tools.ts";
import { handOver } from "../jail-files.ts";
import { launch } from "../launch.ts";
import type { Workspace, Workspaces } from "../workspaces.ts";
import { guestContainer, layoutVersion, runscFlags } from "./container.ts";
import { Dozing } from "./dozing.ts";
import { GvisorMachine } from "./gvisor-machine.ts";
import { runscCommand } from "./jail.ts";
import { hostLimits, largestFileBytes, onCpus } from "./limits.ts";
import { empty, machineFiles, makeMachineFiles } from "./machine-files.ts";
import { PipeLink } from "./pipe-link.ts";
import { guestScript, Runsc } from "./runsc.ts";
import { slotFileBytes } from "./snapshot/layout.ts";
import { CheckpointPacker } from "./snapshot/packer.ts";
import { unpackCheckpoint } from "./snapshot/unpack.ts";
import { toolsFolder } from "./tools-folder.ts";

export interface GvisorSetup {
  runsc: string;
  version: string;
  hostCpu: HostCpu;
  /** Undefined if this node may not make any. */
  cgroups: Cgroups | undefined;
  tools: HostTools;
  artifacts: Artifacts;
}

/** gVisor's kernel on its systrap platform, under bubblewrap. It needs no KVM, and no root. */
export class GvisorEngine implements Engine {
  readonly offer: Engine["offer"];
  readonly cpu: string;
  readonly fingerprint: string;
  readonly memoryFileBytes = slotFileBytes;
  private readonly dozing = new Dozing(systemClock, availableParallelism());

  constructor(
    private readonly setup: GvisorSetup,
    private readonly workspaces: Workspaces,
  ) {
    const { version, hostCpu } = setup;
    // A checkpoint is a dump of the kernel's own structures, which any release may change.
    const snapshotFormat = `gvisor-${layoutVersion}-${version}-${hostCpu.features}`;
    this.offer = { name: "gvisor", version, isolation: "UserKernel", capabilities: [], snapshotFormat };
    this.cpu = hostCpu.model;
    const sample = guestContainer({ cpu: 1, memoryMiB: 1, diskMiB: 1 });
    this.fingerprint = JSON.stringify([snapshotFormat, hostCpu, runscFlags, sample]);
  }

  async artifactsFor({ tools }: GuestImages): Promise<string[]> {
    return [await toolsFolder(this.setup.artifacts, tools)];
  }

  async boot(spec: MachineSpec, disk?: string): Promise<Machine> {
    if (disk === undefined) return this.start(spec);
    throw new SpaceError(
      "snapshot_incompatible",
      "gVisor keeps files with memory, so it cannot boot from a disk alone.",
    );
  }

  restore(spec: MachineSpec, snapshot: string): Promise<Machine> {
    return this.start(spec, snapshot);
  }

  private start(spec: MachineSpec, origin?: string): Promise<Machine> {
    const { tools, cgroups } = this.setup;
    const { dozing } = this;
    return launch(this.workspaces, {
      spawn: async (workspace) =>
        new Runsc(await this.prepare(workspace, spec, origin), new PipeLink(machineFiles(workspace.directory))),
      async connect(runsc, workspace) {
        const files = machineFiles(workspace.directory);
        await runsc.started();
        await empty(files.origin);
        const packer = new CheckpointPacker({ tools, size: spec.size, scratch: files.scratch, origin });
        return new GvisorMachine({ runsc, packer, workspace, cgroups, dozing });
      },
      isRefusal: (report) => origin !== undefined && report.includes("restoring container"),
      // A restore reads every page and file of the guest, where a VMM only maps them.
      timeoutMs: origin === undefined ? undefined : longestStallMs,
    });
  }

  /** Makes the machine's files and cgroups, and gives the command that starts it. */
  private async prepare(workspace: Workspace, { images, size }: MachineSpec, origin?: string): Promise<string[]> {
    const { runsc, tools, cgroups, artifacts } = this.setup;
    const { id, directory, uid } = workspace;
    const files = machineFiles(directory);
    await makeMachineFiles(files, size);
    if (origin !== undefined) await unpackCheckpoint(tools, size, origin, files.origin);

    const { toGuest, fromGuest, disk, checkpoint, meminfo } = files;
    const mounted = {
      readOnly: { root: images.root, tools: await toolsFolder(artifacts, images.tools), origin: files.origin },
      writable: { "link-in": toGuest, "link-out": fromGuest, disk, checkpoint },
    };
    await handOver(mounted, uid);
    const script = guestScript(origin === undefined ? "boot" : "restore", largestFileBytes(size));
    const jailed = runscCommand({ ...mounted, runsc, uid, meminfo, container: guestContainer(size) }, script);
    const limited = inCgroups((await cgroups?.create(id, hostLimits(size))) ?? [], jailed);
    return origin === undefined ? onCpus(size.cpu, limited) : limited;
  }
}
