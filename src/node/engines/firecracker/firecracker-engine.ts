import { writeFile } from "node:fs/promises";
import type { EngineOffer } from "../../../resources/isolation.ts";
import { copySparse, makeDisk } from "../disks.ts";
import { snapshotFiles, type Engine, type Machine, type MachineSpec } from "../engine.ts";
import type { HostTools } from "../host-tools.ts";
import { handOver } from "../jail-files.ts";
import { launch } from "../launch.ts";
import type { Workspaces } from "../workspaces.ts";
import { FirecrackerMachine } from "./firecracker-machine.ts";
import type { Jailer } from "./jailer.ts";
import { bootRequests, loadRequest, type DriveLimits, type Request } from "./requests.ts";

export interface FirecrackerSetup {
  version: string;
  hostCpu: string;
  jailer: Jailer;
  driveLimits: DriveLimits;
  tools: HostTools;
}

interface Start {
  prepareDisk(path: string): Promise<void>;
  /** What the VMM needs beside the images. */
  readOnly?: Record<string, string>;
  requests: Request[];
}

export class FirecrackerEngine implements Engine {
  readonly offer: EngineOffer;
  readonly fingerprint: string;

  constructor(
    private readonly setup: FirecrackerSetup,
    private readonly workspaces: Workspaces,
  ) {
    const { version, hostCpu, driveLimits } = setup;
    this.offer = { name: "firecracker", version, isolation: "Hardware", maxCpu: 32 };
    this.fingerprint = JSON.stringify([
      version,
      hostCpu,
      bootRequests({ cpu: 1, memoryMiB: 1, diskMiB: 1 }, driveLimits),
    ]);
  }

  boot(spec: MachineSpec): Promise<Machine> {
    return this.start(spec, {
      prepareDisk: (path) => makeDisk(path, spec.size.diskMiB),
      requests: bootRequests(spec.size, this.setup.driveLimits),
    });
  }

  restore(spec: MachineSpec, snapshot: string): Promise<Machine> {
    const { state, memory, disk } = snapshotFiles(snapshot);
    return this.start(spec, {
      prepareDisk: (path) => copySparse(disk, path),
      readOnly: { "snapshot-state": state, "snapshot-memory": memory },
      requests: [loadRequest],
    });
  }

  private start({ images, size }: MachineSpec, start: Start): Promise<Machine> {
    const { jailer, tools } = this.setup;
    return launch(this.workspaces, {
      async spawn(workspace) {
        const writable = snapshotFiles(workspace.directory);
        const files = { readOnly: { ...images, ...start.readOnly }, writable };
        await Promise.all([
          start.prepareDisk(writable.disk),
          writeFile(writable.state, ""),
          writeFile(writable.memory, ""),
        ]);
        await handOver(files, workspace.uid);
        return jailer.start(workspace, files, size);
      },
      async connect(vmm, workspace) {
        const memoryBytes = size.memoryMiB * 1024 * 1024;
        const machine = new FirecrackerMachine({
          vmm,
          workspace,
          tools,
          memoryBytes,
          jailRoot: jailer.rootOf(workspace),
        });
        await machine.put(...start.requests);
        return machine;
      },
    });
  }
}
