import { copyFile, truncate } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { vsockPort } from "../../../protocol/link/epoch.ts";
import { copySparse } from "../disks.ts";
import { snapshotFiles, type Capture, type Machine } from "../engine.ts";
import { assertExactHoles, copyExtents, listExtents } from "../extents.ts";
import type { HostTools } from "../host-tools.ts";
import type { VmmProcess } from "../vmm-process.ts";
import type { Workspace } from "../workspaces.ts";
import { FirecrackerApi } from "./api.ts";
import { apiSocket } from "./jailer.ts";
import { createRequest, vsockSocket, type Request } from "./requests.ts";
import { dialVsock } from "./vsock.ts";

export interface Parts {
  vmm: VmmProcess;
  workspace: Workspace;
  jailRoot: string;
  memoryBytes: number;
  tools: HostTools;
}

export class FirecrackerMachine implements Machine {
  private readonly api: FirecrackerApi;
  private readonly links = new Set<Socket>();
  private hasExactHoles = false;

  constructor(private readonly parts: Parts) {
    this.api = new FirecrackerApi(join(parts.jailRoot, apiSocket), parts.vmm.exited);
  }

  get exited(): AbortSignal {
    return this.parts.vmm.exited;
  }

  readonly dial = async (signal: AbortSignal): Promise<Socket> => {
    const link = await dialVsock(join(this.parts.jailRoot, vsockSocket), vsockPort, signal);
    this.links.add(link);
    return link.on("close", () => this.links.delete(link));
  };

  consoleTail(): string {
    return this.parts.vmm.consoleTail();
  }

  async put(...requests: Request[]): Promise<void> {
    for (const [path, body] of requests) await this.api.call("PUT", path, body);
  }

  async snapshot(into: string): Promise<Capture> {
    const { workspace, tools, memoryBytes } = this.parts;
    const own = snapshotFiles(workspace.directory);
    const saved = snapshotFiles(into);
    if (!this.hasExactHoles) await assertExactHoles(tools, workspace.directory);
    this.hasExactHoles = true;
    await this.api.call("PATCH", "/vm", { state: "Paused" });
    try {
      await this.put(createRequest);
      await copySparse(own.disk, saved.disk);
    } finally {
      // A snapshot resets vsock, even one that fails, and Firecracker tells the host's end nothing.
      for (const link of this.links) link.destroy();
      await this.api.call("PATCH", "/vm", { state: "Resumed" });
    }

    const changed = await listExtents(tools, own.memory);
    await copyExtents({ path: own.memory }, { path: saved.memory, sizeBytes: memoryBytes }, changed);
    await copyFile(own.state, saved.state);
    // Firecracker has already forgotten which pages these were, but it adds each diff to what the file holds. Emptying
    // the file only now means that the pages of a capture that failed are in the next one.
    await truncate(own.memory);
    return { changed };
  }

  async destroy(): Promise<void> {
    await this.parts.vmm.kill();
    await this.api.close();
    await this.parts.workspace.remove();
  }
}
