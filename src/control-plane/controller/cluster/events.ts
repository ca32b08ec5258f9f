import { randomBytes } from "node:crypto";
import { sleep } from "../../../resources/clock.ts";
import { timestamp } from "../../../resources/conditions.ts";
import type { Resource } from "../../../resources/kind.ts";
import type { Kubernetes } from "../../../storage/kubernetes/client.ts";
import type { Notice } from "../announce.ts";

/** Events share the API server with placements, so a flood of refusals must not become a flood of writes. */
const pauseMs = 50;
const mostWaiting = 1000;

/** Writes notices as Kubernetes Events, one at a time and in the background, until `signal` aborts. */
export class EventWriter {
  private readonly waiting: { namespace: string; body: object }[] = [];
  private isWriting = false;

  constructor(
    private readonly kube: Kubernetes,
    private readonly signal: AbortSignal,
  ) {}

  announce({ apiVersion, kind, metadata: { namespace, name, uid } }: Resource, notice: Notice): void {
    const now = timestamp(this.kube.clock.now());
    const body = {
      metadata: { name: `${name.slice(0, 200)}.${randomBytes(8).toString("hex")}` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      ...notice,
      source: { component: "space-controller" },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    // Kubernetes keeps the Events of cluster-wide objects in `default`.
    this.waiting.push({ namespace: namespace ?? "default", body });
    if (this.waiting.length > mostWaiting) this.waiting.shift();
    if (!this.isWriting) void this.writeAll();
  }

  private async writeAll(): Promise<void> {
    const { kube, signal } = this;
    this.isWriting = true;
    for (let next = this.waiting.shift(); next && !signal.aborted; next = this.waiting.shift()) {
      await kube
        .call({ method: "POST", path: `/api/v1/namespaces/${next.namespace}/events`, body: next.body, signal })
        .catch((err: unknown) => kube.logger.warn({ err }, "could not write an event"));
      await sleep(kube.clock, pauseMs, signal);
    }
    this.isWriting = false;
  }
}
