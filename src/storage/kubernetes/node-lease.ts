import type { Logger } from "pino";
import { sleep, type Clock } from "../../resources/clock.ts";
import { ifNotFound, type Kubernetes } from "./client.ts";
import { leasesIn, microTime } from "./lease.ts";

/** On every node's Lease, whose holder is the node's name. */
export const nodeLeaseLabel = "space.dev/node-lease";
export const nodeRenewalSeconds = 5;

export function nodeLeaseName(nodeName: string): string {
  return `space-node-${nodeName}`;
}

export interface NodeLeaseOptions {
  kube: Kubernetes;
  namespace: string;
  nodeName: string;
  logger: Logger;
  clock: Clock;
}

/** Shows the controller that a node lives, until `stop`. The Lease stays, so an agent that returns soon is not missed. */
export function keepNodeLease(options: NodeLeaseOptions): { stop(): Promise<void> } {
  const stopping = new AbortController();
  const kept = keep(options, stopping.signal);
  return {
    async stop() {
      stopping.abort();
      await kept;
    },
  };
}

async function keep(options: NodeLeaseOptions, stopping: AbortSignal): Promise<void> {
  while (!stopping.aborted) {
    const turn = new AbortController();
    // A renewal that hangs is cut when the next is due, so one dead connection cannot make a node seem lost.
    const due = sleep(options.clock, nodeRenewalSeconds * 1000, stopping).then(() => turn.abort());
    await renew(options, turn.signal).catch((err: unknown) => {
      if (!stopping.aborted) options.logger.warn({ err }, "could not renew the node's lease");
    });
    await due;
  }
}

async function renew({ kube, namespace, nodeName, clock }: NodeLeaseOptions, signal: AbortSignal): Promise<void> {
  const path = leasesIn(namespace);
  const name = nodeLeaseName(nodeName);
  const body = {
    metadata: { name, labels: { [nodeLeaseLabel]: "true" } },
    spec: { holderIdentity: nodeName, renewTime: microTime(clock.now()) },
  };
  const renewed = await kube.call({ method: "PATCH", path: `${path}/${name}`, body, signal }).catch(ifNotFound);
  if (!renewed) await kube.call({ method: "POST", path, body, signal });
}
