import { z } from "zod";
import { sleep } from "../../../resources/clock.ts";
import type { SandboxNode } from "../../../resources/node.ts";
import { ifNotFound, type Kubernetes } from "../../../storage/kubernetes/client.ts";
import { Lease, leasesIn } from "../../../storage/kubernetes/lease.ts";
import { mirrorOf } from "../../../storage/kubernetes/mirror-of.ts";
import { nodeLeaseLabel, nodeLeaseName } from "../../../storage/kubernetes/node-lease.ts";
import { listPage, RawObject } from "../../../storage/kubernetes/objects.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";
import type { Machine, Machines } from "../machines.ts";
import { DrainGuards, type DrainGuardsOptions, type Release } from "./drain-guards.ts";
import { Heartbeats, readingsUntilSilent } from "./heartbeats.ts";

const Node = z.object({
  metadata: RawObject.shape.metadata,
  spec: z.object({ unschedulable: z.boolean().optional() }).default({}),
});
type Node = z.infer<typeof Node>;

export interface ClusterMachinesOptions extends Release {
  /** How long a node's Lease may stand still. */
  nodeLostSeconds: number;
}

/** Kubernetes' nodes, with the Leases of the agents on them. A SandboxNode has the name of its Kubernetes node. */
export class ClusterMachines implements Machines {
  private readonly heartbeats = new Heartbeats();
  private readonly listeners: ((name: string) => void)[] = [];

  private constructor(
    private readonly kube: Kubernetes,
    private readonly options: ClusterMachinesOptions,
    private readonly nodes: Mirror<Node>,
    private readonly guards: DrainGuards,
  ) {}

  /** Follows the cluster until `signal` aborts. */
  static async open(
    kube: Kubernetes,
    options: ClusterMachinesOptions & DrainGuardsOptions,
    signal: AbortSignal,
  ): Promise<Machines> {
    const [nodes, guards] = await Promise.all([
      mirrorOf(kube, { path: "/api/v1/nodes" }, Node, signal),
      DrainGuards.open(kube, options, signal),
    ]);
    const machines = new ClusterMachines(kube, options, nodes, guards);
    void machines.listen(signal);
    return machines;
  }

  observe(name: string): Machine {
    const node = this.nodes.get({ name });
    return {
      agent: this.heartbeats.observe(name),
      cordoned: node?.spec.unschedulable ?? false,
      owner: node && { apiVersion: "v1", kind: "Node", name, uid: node.metadata.uid },
    };
  }

  subscribe(listener: (name: string) => void): void {
    this.listeners.push(listener);
    this.nodes.subscribe(({ name }) => listener(name));
    this.guards.subscribe({
      guard: listener,
      template: () => {
        for (const { metadata } of this.nodes.values()) listener(metadata.name);
      },
    });
  }

  setGuarded(node: SandboxNode, guarded: boolean): Promise<void> {
    const { owner, cordoned } = this.observe(node.metadata.name);
    // Kubernetes deletes a pod whose node does not exist.
    return this.guards.set(node, { guarded: guarded && owner !== undefined, cordoned });
  }

  async forget(name: string): Promise<void> {
    this.guards.forget(name);
    if (!this.heartbeats.forget(name)) return;
    const path = `${leasesIn(this.options.namespace)}/${nodeLeaseName(name)}`;
    await this.kube.call({ method: "DELETE", path }).catch(ifNotFound);
  }

  /** Leases are listed and not watched, since a watch that has stalled looks like every node falling silent. */
  private async listen(signal: AbortSignal): Promise<void> {
    const { clock, logger } = this.kube;
    while (!signal.aborted) {
      const versions = await this.leaseVersions(signal).catch((err: unknown) => {
        if (!signal.aborted) logger.warn({ err }, "could not read the nodes' leases");
        this.heartbeats.missReading();
      });
      const changed = versions ? this.heartbeats.read(versions) : [];
      for (const listener of this.listeners) changed.forEach((name) => listener(name));
      await sleep(clock, (this.options.nodeLostSeconds * 1000) / readingsUntilSilent, signal);
    }
  }

  private async leaseVersions(signal: AbortSignal): Promise<Map<string, string>> {
    const leases = { path: leasesIn(this.options.namespace), selectors: { labelSelector: nodeLeaseLabel } };
    const { items } = await listPage(this.kube, leases, {}, signal);
    return new Map(items.map((raw) => [Lease.parse(raw).spec.holderIdentity ?? "", raw.metadata.resourceVersion]));
  }
}
