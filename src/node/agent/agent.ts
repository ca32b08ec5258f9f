import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { Guest } from "../../protocol/guest.ts";
import type { Clock } from "../../resources/clock.ts";
import { hasCode, SpaceError } from "../../resources/errors.ts";
import { isAtLeast } from "../../resources/isolation.ts";
import { sandboxKind, type Sandbox } from "../../resources/sandbox.ts";
import { resolveTemplate, templateKind } from "../../resources/template.ts";
import { Mirror } from "../../storage/store/mirror.ts";
import type { ResourceStore } from "../../storage/store/store.ts";
import { Vms } from "../pool/vms.ts";
import { WarmPool } from "../pool/warm-pool.ts";
import type { Supervisor } from "../supervisor/contract.ts";
import { nodeMetrics } from "./metrics.ts";
import { publishNode } from "./publisher.ts";
import type { Start } from "./sandbox-run.ts";
import { NodeSandboxes } from "./sandboxes.ts";
import { warmTargets } from "./warm-targets.ts";

export interface AgentOptions {
  nodeName: string;
  /** Where the API reaches this agent, if it is in another process. */
  address?: string;
  supervisor: Supervisor;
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
  /** The sandboxes' VMs are either destroyed, or left with the supervisor for the next agent to adopt. */
  stop(sandboxVms: "destroy" | "leave"): Promise<void>;
}

/** The user of the `base` image. */
const defaultUser = "user";

/** Publishes the node, keeps its pool warm, and runs the sandboxes that are placed on it. */
export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { nodeName, address, supervisor, store, logger, clock } = options;
  const lifetime = new AbortController();
  const [{ architecture, capacity, engines, machines }, mirror, templates] = await Promise.all([
    supervisor.inventory({}, lifetime),
    Mirror.open(store, sandboxKind, lifetime.signal),
    Mirror.open(store, templateKind, lifetime.signal),
  ]);
  const vms = new Vms(supervisor, clock, () => publisher.refresh());
  const pool = new WarmPool(vms, clock, logger);
  const metrics = nodeMetrics(options.metrics, { live: () => sandboxes.liveCount, warm: () => pool.size });

  const publisher = await publishNode({
    ...{ nodeName, store, logger, clock },
    async describe() {
      const { cached } = await supervisor.inventory({}, lifetime);
      return { architecture, capacity, engines, cached, warm: pool.listTargets(), ...(address && { address }) };
    },
  });

  // Requests go to the best engine unless they pin another, so only that one is kept warm.
  function warm(): void {
    const engine = engines[0]?.name;
    const granted = [...templates.values()].map(({ spec, status }) => ({ ...spec, warmPool: status.warmPool ?? 0 }));
    const targets = warmTargets([{ warmPool: options.baseWarmPool }, ...granted], capacity);
    if (engine) pool.setTargets(targets.map((target) => ({ ...target, engine })));
    publisher.refresh();
  }

  async function prepare({ metadata, spec, status: { placement, size } }: Sandbox): Promise<Start> {
    // A mirror could still hold a template as it was before an edit that the sandbox's creator has seen.
    const stored = await untilAvailable(() =>
      store.get(templateKind, { namespace: metadata.namespace, name: spec.template }),
    );
    const template = resolveTemplate(spec.template, stored);
    if (!template) throw new SpaceError("unknown_template", `The template "${spec.template}" has been deleted.`);
    const offer = engines.find(
      ({ name, isolation }) => name === placement?.engine && isAtLeast(isolation, placement.isolation),
    );
    if (!offer || !size) throw new SpaceError("unschedulable", "The node no longer offers what it was chosen for.");

    const flavour = { engine: offer.name, size };
    await vms.ensureTemplate(flavour);
    const { user = defaultUser, workdir, env } = template;
    return {
      identity: { hostname: metadata.name, user, workdir, env: { ...env, ...spec.env } },
      async claim() {
        const { vm, warm } = await pool.claim(flavour);
        metrics.claims.inc({ engine: offer.name, pool: warm ? "hit" : "miss" });
        return vm;
      },
    };
  }

  /** An outage of the store delays a start, and does not fail it. */
  async function untilAvailable<T>(read: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await read();
      } catch (error) {
        if (!hasCode(error, "unavailable") || lifetime.signal.aborted) throw error;
        await new Promise<void>((resolve) => clock.after(1000, resolve));
      }
    }
  }

  const sandboxes: NodeSandboxes = new NodeSandboxes({
    ...{ nodeName, store, mirror, clock, logger, prepare },
    onRecorded: ({ reason }) => metrics.transitions.inc({ reason }),
  });
  const orphans = machines.filter(({ id, sandboxUid }) => !sandboxes.adopt(sandboxUid, () => vms.attach(id)));
  if (machines.length > 0)
    logger.info({ found: machines.length, reaped: orphans.length }, "took over an earlier agent's VMs");
  for (const orphan of orphans) {
    supervisor.destroy(orphan, lifetime).catch((err: unknown) => logger.error({ err }, "could not reap a VM"));
  }
  sandboxes.begin();
  const stopWarming = templates.subscribe(warm);
  warm();

  return {
    guest: (uid) => sandboxes.guest(uid),
    async stop(sandboxVms) {
      stopWarming();
      await Promise.all([publisher.stop(), sandboxes.stop(sandboxVms), pool.close(), vms.close()]).finally(() =>
        lifetime.abort(),
      );
    },
  };
}
