import type { ObjectMeta } from "../../resources/kind.ts";
import type { SandboxNode } from "../../resources/node.ts";

export type OwnerReference = NonNullable<ObjectMeta["ownerReferences"]>[number];

/** `unknown` lasts until the agent has been heard, or is `late`. It is `silent` once it has had its full time. */
export type Liveness = "alive" | "late" | "silent" | "unknown";

export interface Machine {
  agent: Liveness;
  cordoned: boolean;
  /** The object whose removal takes the SandboxNode along. */
  owner?: OwnerReference | undefined;
}

/** What lies beneath the SandboxNodes, by their names. */
export interface Machines {
  /** Its state now. Changes are reported from the first call on. */
  observe(name: string): Machine;
  /** Calls `listener` when a machine, or its guard, may have changed. */
  subscribe(listener: (name: string) => void): void;
  /** While a machine is guarded, a drain of it waits. */
  setGuarded(node: SandboxNode, guarded: boolean): Promise<void>;
  /** Drops what was kept about a machine whose SandboxNode has gone. */
  forget(name: string): Promise<void>;
}

/** For a node that shares the controller's process: it lives while the controller does, and nothing drains it. */
export const thisMachine: Machines = {
  observe: () => ({ agent: "alive", cordoned: false }),
  subscribe: () => undefined,
  setGuarded: () => Promise.resolve(),
  forget: () => Promise.resolve(),
};
