import { createHash } from "node:crypto";
import { z } from "zod";
import { toError } from "../../../resources/errors.ts";
import type { SandboxNode } from "../../../resources/node.ts";
import { ifExists, ifNotFound, type Kubernetes } from "../../../storage/kubernetes/client.ts";
import { mirrorOf } from "../../../storage/kubernetes/mirror-of.ts";
import { RawObject } from "../../../storage/kubernetes/objects.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";
import type { Announce } from "../announce.ts";
import { Backoff } from "./backoff.ts";

const guardLabel = "space.dev/drain-guard";
const revisionAnnotation = "space.dev/template-revision";
/** During an install or an upgrade, a guard may be refused for a moment while Helm applies the rest. */
const attemptsBeforeWarning = 3;

const Strings = z.record(z.string(), z.string()).optional();
const PodTemplate = z.object({
  metadata: RawObject.shape.metadata,
  template: z.object({
    metadata: z.object({ labels: Strings, annotations: Strings }).default({}),
    spec: z.looseObject({}),
  }),
});
type PodTemplate = z.infer<typeof PodTemplate>;

const Pod = z.object({
  metadata: RawObject.shape.metadata,
  spec: z.object({ nodeName: z.string() }),
  status: z.object({ phase: z.string(), reason: z.string(), message: z.string() }).partial().default({}),
});
type Pod = z.infer<typeof Pod>;

export interface Release {
  namespace: string;
  /** The prefix of the names of the chart's objects. */
  release: string;
}

export interface DrainGuardsOptions extends Release {
  announce: Announce;
}

/**
 * `kubectl drain` passes over a DaemonSet's pods, and so would not wait for sandboxes. It does wait for a guard: an idle
 * pod from the chart's PodTemplate, which a disruption budget forbids evicting, and which only the controller deletes.
 */
export class DrainGuards {
  private readonly listeners: ((node: string) => void)[] = [];
  private readonly backoff: Backoff;

  private constructor(
    private readonly kube: Kubernetes,
    private readonly announce: Announce,
    private readonly template: { namespace: string; name: string },
    private readonly templates: Mirror<PodTemplate>,
    private readonly pods: Mirror<Pod>,
    signal: AbortSignal,
  ) {
    this.backoff = new Backoff(kube.clock, (node) => this.listeners.forEach((listener) => listener(node)), signal);
    // A new template may be the remedy.
    templates.subscribe(() => this.backoff.resetAll());
  }

  static async open(kube: Kubernetes, options: DrainGuardsOptions, signal: AbortSignal): Promise<DrainGuards> {
    const { namespace, release, announce } = options;
    const name = `${release}-drain-guard`;
    const path = `/api/v1/namespaces/${namespace}`;
    const [templates, pods] = await Promise.all([
      mirrorOf(
        kube,
        { path: `${path}/podtemplates`, selectors: { fieldSelector: `metadata.name=${name}` } },
        PodTemplate,
        signal,
      ),
      mirrorOf(kube, { path: `${path}/pods`, selectors: { labelSelector: guardLabel } }, Pod, signal),
    ]);
    return new DrainGuards(kube, announce, { namespace, name }, templates, pods, signal);
  }

  subscribe(on: { template(): void; guard(node: string): void }): void {
    this.listeners.push((node) => on.guard(node));
    this.templates.subscribe(() => on.template());
    this.pods.subscribe((_key, current, previous) => {
      const pod = current ?? previous;
      if (pod) on.guard(pod.spec.nodeName);
    });
  }

  /** One write, whose echo brings the next. With no PodTemplate there are no guards. */
  async set(node: SandboxNode, { guarded, cordoned }: { guarded: boolean; cordoned: boolean }): Promise<void> {
    const nodeName = node.metadata.name;
    const name = `${this.template.name}-${digest(nodeName)}`;
    const template = guarded ? this.templates.get(this.template) : undefined;
    const pod = this.pods.get({ namespace: this.template.namespace, name });

    if (!template) {
      this.backoff.reset(nodeName);
      if (pod) await this.remove(pod);
      return;
    }
    // A guard that has stopped stays meanwhile, where kubectl shows what happened to it.
    if (this.backoff.isWaiting(nodeName)) return;
    if (!pod) return this.create(node, guardOf(name, node, template));
    // Replacing a guard leaves a gap, which a drain that is under way would slip through.
    if (!cordoned && !isMadeFrom(pod, template)) return this.retire(node, pod, guardOf(`${name}-next`, node, template));
    if (hasStopped(pod) && (await this.remove(pod))) {
      this.warn(node, `The pod ${name} stopped: ${pod.status.message ?? pod.status.reason ?? "its container ended"}`);
    }
  }

  forget(node: string): void {
    this.backoff.reset(node);
  }

  private get path(): string {
    return `/api/v1/namespaces/${this.template.namespace}/pods`;
  }

  private async create(node: SandboxNode, body: object): Promise<void> {
    this.backoff.attempt(node.metadata.name);
    try {
      await this.kube.call({ method: "POST", path: this.path, body }).catch(ifExists);
    } catch (error) {
      this.warn(node, toError(error).message);
    }
  }

  /** Removes a guard only if its successor would be admitted, since Helm changes the template before the policy. */
  private async retire(node: SandboxNode, pod: Pod, successor: object): Promise<void> {
    try {
      await this.kube.call({ method: "POST", path: this.path, query: { dryRun: "All" }, body: successor });
    } catch (error) {
      this.backoff.attempt(node.metadata.name);
      this.warn(node, toError(error).message, "so it keeps the one from an earlier template");
      return;
    }
    this.backoff.reset(node.metadata.name);
    await this.remove(pod);
  }

  /** False if it had gone already, which the mirror may not show yet. */
  private async remove({ metadata: { name, uid } }: Pod): Promise<boolean> {
    // With a grace period the pod would stay for as long as a dead machine's kubelet does not confirm its end.
    const body = { gracePeriodSeconds: 0, preconditions: { uid } };
    return Boolean(await this.kube.call({ method: "DELETE", path: `${this.path}/${name}`, body }).catch(ifNotFound));
  }

  private warn(node: SandboxNode, problem: string, upshot = "so a drain would not wait for its sandboxes"): void {
    const attempts = this.backoff.attempts(node.metadata.name);
    this.kube.logger.warn({ node: node.metadata.name, attempts, problem }, "a drain guard failed");
    if (attempts < attemptsBeforeWarning) return;
    const message = `It has no new drain guard after ${attempts} attempts, ${upshot}. ${problem}`;
    this.announce(node, { type: "Warning", reason: "DrainGuardFailed", message });
  }
}

function guardOf(name: string, { apiVersion, kind, metadata: node }: SandboxNode, { template }: PodTemplate) {
  return {
    metadata: {
      name,
      labels: { ...template.metadata.labels, [guardLabel]: "true" },
      annotations: { ...template.metadata.annotations, [revisionAnnotation]: digest(template) },
      // `kubectl drain` refuses to start while a pod has no controller.
      ownerReferences: [{ apiVersion, kind, name: node.name, uid: node.uid, controller: true }],
    },
    spec: { ...template.spec, nodeName: node.name },
  };
}

function hasStopped({ status: { phase } }: Pod): boolean {
  return phase === "Failed" || phase === "Succeeded";
}

function isMadeFrom({ metadata }: Pod, { template }: PodTemplate): boolean {
  return metadata.annotations?.[revisionAnnotation] === digest(template);
}

function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 10);
}
