import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Guest } from "../../protocol/guest.ts";
import type { Clock } from "../../resources/clock.ts";
import { SpaceError } from "../../resources/errors.ts";
import { byPreference, isAtLeast } from "../../resources/isolation.ts";
import { nodeKind, type NodeStatus } from "../../resources/node.ts";
import { sandboxKind, type Sandbox } from "../../resources/sandbox.ts";
import type { Size } from "../../resources/size.ts";
import { resolveTemplate, templateKind } from "../../resources/template.ts";
import { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import type { Engine } from "../engines/engine.ts";
import type { TemplateSnapshots } from "../pool/template-snapshots.ts";
import { WarmPool } from "../pool/warm-pool.ts";
import { nodeMetrics } from "./metrics.ts";
import type { Start } from "./sandbox-run.ts";
import { NodeSandboxes } from "./sandboxes.ts";
import { warmTargets } from "./warm-targets.ts";

export interface AgentOptions {
  nodeName: string;
  architecture: string;
  capacity: Size;
  engines: Engine[];
  snapshots: TemplateSnapshots;
  /** Warm VMs of the built-in template. */
  baseWarmPool: number;
  store: ResourceStore;
  logger: Logger;
  metrics: Registry;
  clock: Clock;
}

export interface Agent {
  /** Fails with `sandbox_lost` if this node has no live VM for the sandbox. */
  guest(sandboxUid: string): Guest;
  /** Destroys every VM. */
  stop(): Promise<void>;
}

/** The user of the `base` image. */
const defaultUser = "user";

/** Publishes the node, keeps its pool warm, and runs the sandboxes that are placed on it. */
export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { nodeName, architecture, capacity, snapshots, store, logger, clock } = options;
  const engines = options.engines.toSorted((a, b) => byPreference(a.offer, b.offer));
  await publish(store, nodeName, {
    architecture,
    capacity,
    engines: engines.map(({ offer }) => offer),
    warm: [],
    cached: [],
  });

  const watching = new AbortController();
  const [mirror, templates] = await Promise.all([
    Mirror.open(store, sandboxKind, watching.signal),
    Mirror.open(store, templateKind, watching.signal),
  ]);
  const pool = new WarmPool(snapshots, clock, logger);
  const metrics = nodeMetrics(options.metrics, { live: () => sandboxes.liveCount, warm: () => pool.size });

  // Requests go to the best engine unless they pin another, so only that one is kept warm.
  function warm(): void {
    const [engine] = engines;
    const specs = [{ warmPool: options.baseWarmPool }, ...[...templates.values()].map(({ spec }) => spec)];
    if (engine) pool.setTargets(warmTargets(specs, capacity).map((target) => ({ ...target, engine })));
  }

  async function prepare({ metadata, spec, status }: Sandbox): Promise<Start> {
    // A mirror could still hold a template as it was before an edit that the sandbox's creator has seen.
    const stored = await store.get(templateKind, { namespace: metadata.namespace, name: spec.template });
    const template = resolveTemplate(spec.template, stored);
    if (!template) throw new SpaceError("unknown_template", `The template "${spec.template}" has been deleted.`);
    const { placement, size } = status;
    const engine = engines.find(
      ({ offer }) => offer.name === placement?.engine && isAtLeast(offer.isolation, placement.isolation),
    );
    if (!engine || !size) throw new SpaceError("unschedulable", "The node no longer offers what it was chosen for.");

    await snapshots.obtain({ engine, size });
    const { user = defaultUser, workdir, env } = template;
    return {
      identity: { hostname: metadata.name, user, workdir, env: { ...env, ...spec.env } },
      async claim() {
        const { vm, warm } = await pool.claim({ engine, size });
        metrics.claims.inc({ engine: engine.offer.name, pool: warm ? "hit" : "miss" });
        return vm;
      },
    };
  }

  const stopWarming = templates.subscribe(warm);
  warm();
  const sandboxes: NodeSandboxes = new NodeSandboxes({
    ...{ nodeName, store, mirror, clock, logger, prepare },
    onRecorded: ({ reason }) => metrics.transitions.inc({ reason }),
  });

  return {
    guest: (uid) => sandboxes.guest(uid),
    async stop() {
      stopWarming();
      await Promise.all([pool.close(), sandboxes.stop(), snapshots.close()]);
      watching.abort();
    },
  };
}

async function publish(store: ResourceStore, name: string, status: NodeStatus): Promise<void> {
  const node =
    (await store.get(nodeKind, { name })) ?? (await store.create(nodeKind, { metadata: { name }, spec: {} }));
  await store.updateStatus(nodeKind, { ...node, status });
}
