import { createHash } from "node:crypto";
import { z } from "zod";
import type { SandboxNode } from "../../../resources/node.ts";
import { ifExists, ifNotFound, type Kubernetes } from "../../../storage/kubernetes/client.ts";
import { mirrorOf } from "../../../storage/kubernetes/mirror-of.ts";
import { RawObject } from "../../../storage/kubernetes/objects.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";

const guardLabel = "space.dev/drain-guard";
const revisionAnnotation = "space.dev/template-revision";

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
  status: z.object({ phase: z.string().optional() }).default({}),
});
type Pod = z.infer<typeof Pod>;

export interface Release {
  namespace: string;
  /** The prefix of the names of the chart's objects. */
  release: string;
}

/**
 * `kubectl drain` passes over a DaemonSet's pods, and so would not wait for sandboxes. It does wait for a guard: an idle
 * pod from the chart's PodTemplate, which a disruption budget forbids evicting, and which only the controller deletes.
 */
export class DrainGuards {
  private constructor(
    private readonly kube: Kubernetes,
    private readonly template: { namespace: string; name: string },
    private readonly templates: Mirror<PodTemplate>,
    private readonly pods: Mirror<Pod>,
  ) {}

  static async open(kube: Kubernetes, { namespace, release }: Release, signal: AbortSignal): Promise<DrainGuards> {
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
    return new DrainGuards(kube, { namespace, name }, templates, pods);
  }

  subscribe(on: { template(): void; guard(node: string): void }): void {
    this.templates.subscribe(() => on.template());
    this.pods.subscribe((_key, current, previous) => {
      const pod = current ?? previous;
      if (pod) on.guard(pod.spec.nodeName);
    });
  }

  /** One write, whose echo brings the next. With no PodTemplate there are no guards. */
  async set(node: SandboxNode, { guarded, cordoned }: { guarded: boolean; cordoned: boolean }): Promise<void> {
    const { namespace } = this.template;
    const path = `/api/v1/namespaces/${namespace}/pods`;
    const name = `${this.template.name}-${digest(node.metadata.name)}`;
    const template = guarded ? this.templates.get(this.template) : undefined;
    const pod = this.pods.get({ namespace, name });

    if (!pod) {
      if (template) await this.kube.call({ method: "POST", path, body: guardOf(name, node, template) }).catch(ifExists);
      return;
    }
    // Replacing a guard leaves a gap, which a drain that is under way would slip through.
    if (template && !hasStopped(pod) && (cordoned || isMadeFrom(pod, template))) return;
    // With a grace period the pod would stay for as long as a dead machine's kubelet does not confirm its end.
    const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
    await this.kube.call({ method: "DELETE", path: `${path}/${name}`, body }).catch(ifNotFound);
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
