import { isDeepStrictEqual } from "node:util";
import { withCondition, type Condition } from "../../resources/conditions.ts";
import { isLost, nodeKind, type SandboxNode } from "../../resources/node.ts";
import type { WorkQueue } from "../../storage/store/work-queue.ts";
import type { Machine, OwnerReference } from "./machines.ts";
import type { Reconciler, World } from "./world.ts";

const states = {
  alive: { status: "True", reason: "AgentAlive", message: "Its agent is running." },
  silent: {
    status: "False",
    reason: "AgentSilent",
    message:
      "Its agent has stopped renewing its Lease, so its sandboxes are lost. Check the machine, and its node pod.",
  },
  late: {
    status: "False",
    reason: "AgentLate",
    message: "Its agent is late to renew its Lease, so it takes no new sandboxes for now.",
  },
  noEngine: {
    status: "False",
    reason: "NoEngine",
    message: "No engine works on it. The log of its node pod says why.",
  },
  available: { status: "True", reason: "Available", message: "It takes new sandboxes." },
  cordoned: {
    status: "False",
    reason: "Cordoned",
    message: "It is cordoned, and takes no new sandboxes. A drain waits for those that it has.",
  },
} as const;

/** Copies each machine's state into its SandboxNode, where placement, the sandboxes and kubectl read it. */
export function nodeReconciler({ store, clock, nodes, ledger, machines }: World, queue: WorkQueue): Reconciler {
  nodes.subscribe((key) => queue.add(key));
  machines.subscribe((name) => queue.add({ name }));
  ledger.onRelease((name) => {
    if (name !== undefined && ledger.ofNode(name).sandboxes === 0) queue.add({ name });
  });

  return async ({ name }) => {
    const node = nodes.get({ name });
    if (!node) return machines.forget(name);
    const machine = machines.observe(name);

    // Each step is one write, whose echo brings the step after. So the mirror shows a cordon, and placements there have
    // ceased, before the guard is lifted.
    const conditions = conditionsOf(node, machine, clock.now());
    if (!isDeepStrictEqual(conditions, node.status.conditions)) {
      await store.updateStatus(nodeKind, { ...node, status: { ...node.status, conditions } });
    } else if (machine.owner && !isOwnedBy(node, machine.owner)) {
      await store.update(nodeKind, withOwner(node, machine.owner));
    } else {
      await machines.setGuarded(node, !machine.cordoned || ledger.ofNode(name).sandboxes > 0);
    }
  };
}

export function isCordoned(node: SandboxNode | undefined): boolean {
  return node?.status.conditions?.some(({ reason }) => reason === states.cordoned.reason) ?? false;
}

function conditionsOf(node: SandboxNode, machine: Machine, nowMs: number): Condition[] {
  // A new leader has heard nobody yet, so it keeps its predecessor's verdicts.
  const lost = machine.agent === "silent" || (machine.agent !== "alive" && isLost(node));
  const ready = lost ? states.silent : states.alive;
  const conditions = withCondition(node.status.conditions ?? [], { type: "Ready", ...ready }, nowMs);
  return withCondition(
    conditions,
    { type: "Schedulable", ...(lost ? states.silent : whileAlive(node, machine)) },
    nowMs,
  );
}

function whileAlive({ status }: SandboxNode, { agent, cordoned }: Machine) {
  if (cordoned) return states.cordoned;
  const wasLate = status.conditions?.some(({ reason }) => reason === states.late.reason);
  if (agent === "late" || (agent === "unknown" && wasLate)) return states.late;
  // An agent publishes its capacity and its engines together.
  return status.capacity && status.engines.length === 0 ? states.noEngine : states.available;
}

function isOwnedBy({ metadata }: SandboxNode, owner: OwnerReference): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.uid) ?? false;
}

function withOwner(node: SandboxNode, owner: OwnerReference): SandboxNode {
  const others = node.metadata.ownerReferences?.filter(({ kind }) => kind !== owner.kind) ?? [];
  return { ...node, metadata: { ...node.metadata, ownerReferences: [...others, owner] } };
}
