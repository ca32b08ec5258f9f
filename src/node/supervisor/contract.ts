import type { Duplex } from "node:stream";
import { z } from "zod";
import type { Nothing } from "../../protocol/guest.ts";
import type { Call, Replies } from "../../protocol/rpc/service.ts";
import { EngineOffer } from "../../resources/isolation.ts";
import { Flavour } from "../../resources/node.ts";
import { Size } from "../../resources/size.ts";

export const MachineId = z.object({ id: z.string() });
export type MachineId = z.infer<typeof MachineId>;

const Inventory = z.object({
  architecture: z.string(),
  capacity: Size,
  /** Best first. */
  engines: z.array(EngineOffer),
  cached: z.array(Flavour),
  machines: z.array(MachineId.extend({ sandboxUid: z.string().optional() })),
});
export type Inventory = z.infer<typeof Inventory>;

/**
 * All that an agent can ask of the privileged side of its node. No call names a path, a program or a flag, so an agent
 * that a guest has taken over gains no more than the VMs that it could already reach.
 */
export interface SupervisorCalls {
  inventory(params: Nothing, call: Call): Promise<Inventory>;
  /** Boots a machine to become the flavour's template, unless there is one. Destroying the machine abandons that. */
  beginTemplate(params: Flavour, call: Call): Promise<Partial<MachineId>>;
  /** Snapshots a machine that `beginTemplate` gave. */
  commitTemplate(params: MachineId, call: Call): Promise<Nothing>;
  restore(params: Flavour, call: Call): Promise<MachineId>;
  /** Marks a machine as a sandbox's, so that a later agent can adopt it. */
  assign(params: MachineId & { sandboxUid: string }, call: Call): Promise<Nothing>;
  /** Settles when the VMM has exited. The machine stays listed until it is destroyed. */
  waitForExit(params: MachineId, call: Call): Promise<{ cause: string }>;
  /** As the guest wrote it. */
  readConsole(params: MachineId, call: Call): Promise<{ text: string }>;
  /** Leaves nothing of the machine. An unknown one is no error. */
  destroy(params: MachineId, call: Call): Promise<Nothing>;
}

/** Owns a node's VMMs. It carries a guest's bytes, and never reads them. */
export interface Supervisor extends SupervisorCalls {
  dial(id: string, signal: AbortSignal): Promise<Duplex>;
}

const done = { value: z.object({}) };

export const supervisorReplies: Replies<SupervisorCalls> = {
  inventory: { value: Inventory },
  beginTemplate: { value: MachineId.partial() },
  commitTemplate: done,
  restore: { value: MachineId },
  assign: done,
  waitForExit: { value: z.object({ cause: z.string() }) },
  readConsole: { value: z.object({ text: z.string() }) },
  destroy: done,
};
