import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Call } from "../../protocol/rpc/service.ts";
import { SpaceError, toError } from "../../resources/errors.ts";
import type { Flavour } from "../../resources/node.ts";
import type { Machine } from "../engines/engine.ts";
import type { Inventory, MachineId, Supervisor } from "./contract.ts";
import type { Templates } from "./templates.ts";

interface Held {
  machine: Machine;
  sandboxUid?: string;
  /** On a machine that was booted to become a template. */
  template?: { commit(): Promise<void>; abandon(): void };
}

/** The supervisor itself. `space serve` calls it directly, and on a cluster it has a container of its own. */
export class LocalSupervisor implements Supervisor {
  private readonly held = new Map<string, Held>();
  private closed = false;

  constructor(
    private readonly templates: Templates,
    private readonly facts: Pick<Inventory, "architecture" | "capacity" | "engines">,
  ) {}

  get machineCount(): number {
    return this.held.size;
  }

  async inventory(): Promise<Inventory> {
    const cached = await this.templates.list();
    return { ...this.facts, cached, machines: [...this.held].map(([id, { sandboxUid }]) => ({ id, sandboxUid })) };
  }

  beginTemplate(flavour: Flavour, call: Call): Promise<Partial<MachineId>> {
    this.assertFits(flavour);
    return new Promise((answer, fail) => {
      const ensured: Promise<void> = this.templates.ensure(
        flavour,
        (machine) =>
          new Promise((warmedUp, abandon) => {
            const template = {
              commit() {
                warmedUp();
                return ensured;
              },
              abandon: () => abandon(new SpaceError("start_failed", "The template's boot was abandoned.")),
            };
            this.hold({ machine, template }, call).then(answer, abandon);
          }),
      );
      ensured.then(() => answer({}), fail);
    });
  }

  async commitTemplate({ id }: MachineId) {
    await this.find(id).template?.commit();
    return {};
  }

  async restore(flavour: Flavour, call: Call): Promise<MachineId> {
    this.assertFits(flavour);
    return this.hold({ machine: await this.templates.restore(flavour) }, call);
  }

  assign({ id, sandboxUid }: MachineId & { sandboxUid: string }) {
    this.find(id).sandboxUid = sandboxUid;
    return Promise.resolve({});
  }

  async waitForExit({ id }: MachineId, { signal }: Call) {
    const { exited } = this.find(id).machine;
    if (!exited.aborted) await once(exited, "abort", { signal });
    return { cause: toError(exited.reason).message };
  }

  readConsole({ id }: MachineId) {
    return Promise.resolve({ text: this.held.get(id)?.machine.consoleTail() ?? "" });
  }

  async destroy({ id }: MachineId) {
    const held = this.held.get(id);
    held?.template?.abandon();
    await held?.machine.destroy();
    this.held.delete(id);
    return {};
  }

  async dial(id: string, signal: AbortSignal) {
    return this.find(id).machine.dial(signal);
  }

  /** Destroys every machine, and any that is still starting when it arrives. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.held.keys()].map((id) => this.destroy({ id })));
  }

  /** A machine whose caller has gone would belong to nobody. */
  private async hold(held: Held, { signal }: Call): Promise<MachineId> {
    if (this.closed || signal.aborted) {
      await held.machine.destroy();
      throw new SpaceError("unavailable", "The node is stopping.");
    }
    const id = randomUUID();
    this.held.set(id, held);
    return { id };
  }

  private find(id: string): Held {
    const held = this.held.get(id);
    if (!held) throw new SpaceError("sandbox_lost", "The VM has been destroyed.");
    return held;
  }

  private assertFits({ size }: Flavour): void {
    const fields = ["cpu", "memoryMiB", "diskMiB"] as const;
    if (fields.every((field) => size[field] > 0 && size[field] <= this.facts.capacity[field])) return;
    throw new SpaceError("unschedulable", "The VM would be larger than its node.");
  }
}
