import { setMaxListeners } from "node:events";
import type { Clock } from "../../resources/clock.ts";
import type { Flavour } from "../../resources/node.ts";
import type { Supervisor } from "../supervisor/contract.ts";
import { Vm, type SupervisedMachine } from "./vm.ts";

/** Reads the usual programs into the guest's page cache, where all clones share them, and settles its disk. */
const warmUp = "true; python3 -c 'import json, platform'; ls / > /dev/null; sync";

export const bootSeconds = 300;

export function flavourKey({ engine, size }: Flavour): string {
  return `${engine}/${size.cpu}/${size.memoryMiB}/${size.diskMiB}`;
}

/** Gets VMs from the supervisor, and does all the talking to their guests that this takes. */
export class Vms {
  private readonly templates = new Map<string, Promise<void>>();
  private readonly booting = new Set<Vm>();
  private readonly lifetime = new AbortController();

  constructor(
    private readonly supervisor: Supervisor,
    private readonly clock: Clock,
    private readonly onNewTemplate?: () => void,
  ) {
    // It has a listener for each VM.
    setMaxListeners(0, this.lifetime.signal);
  }

  /** Settles when VMs of the flavour can be restored. The first time, that takes a boot. */
  ensureTemplate(flavour: Flavour): Promise<void> {
    const key = flavourKey(flavour);
    const ensured = this.templates.get(key) ?? this.bootTemplate(flavour);
    this.templates.set(key, ensured);
    return ensured.catch((error: unknown) => {
      if (this.templates.get(key) === ensured) this.templates.delete(key);
      throw error;
    });
  }

  async restore(flavour: Flavour): Promise<Vm> {
    await this.ensureTemplate(flavour);
    return this.attach((await this.supervisor.restore(flavour, this.lifetime)).id);
  }

  /** Opens a new epoch with a machine that is running already. */
  attach(id: string): Vm {
    return new Vm(this.machine(id), this.clock);
  }

  /** Ends the boots that are under way, and stops watching the rest. */
  async close(): Promise<void> {
    this.lifetime.abort();
    await Promise.all([...this.booting].map((vm) => vm.destroy()));
  }

  private async bootTemplate(flavour: Flavour): Promise<void> {
    const { id } = await this.supervisor.beginTemplate(flavour, this.lifetime);
    if (id === undefined) return;
    const vm = this.attach(id);
    this.booting.add(vm);
    try {
      await vm.within(bootSeconds, async () => {
        await vm.daemon.ping({}, vm.call);
        await prime(vm);
        await vm.daemon.exec({ id: "warm-up", command: warmUp }, vm.call);
      });
      // If the VMM hangs in its snapshot, only its end will end the call.
      void vm.lost.then(() => vm.destroy()).catch(() => undefined);
      await vm.within(bootSeconds, () => this.supervisor.commitTemplate({ id }, vm.call));
      this.onNewTemplate?.();
    } finally {
      this.booting.delete(vm);
      await vm.destroy();
    }
  }

  private machine(id: string): SupervisedMachine {
    const { supervisor } = this;
    const exit = new AbortController();
    // A wait that fails says nothing of the VM: either this agent is leaving, or it is about to.
    supervisor.waitForExit({ id }, this.lifetime).then(
      ({ cause }) => exit.abort(new Error(cause)),
      () => undefined,
    );
    const unending = { signal: new AbortController().signal };
    return {
      id,
      exited: exit.signal,
      dial: (signal) => supervisor.dial(id, signal),
      consoleTail: async () => (await supervisor.readConsole({ id }, unending)).text,
      assign: (sandboxUid) => supervisor.assign({ id, sandboxUid }, unending),
      destroy: () => supervisor.destroy({ id }, unending),
    };
  }
}

/** Goes through the steps of a claim and a first command, which are slow the first time that a VM takes them. */
export async function prime(vm: Vm, isWanted = () => false): Promise<void> {
  // More would help little, and all code that an emulated guest has run stays in its VMM's memory.
  for (const hostname of ["warming", "warm"]) {
    if (isWanted()) return;
    await vm.configure({ hostname, env: {}, user: "root" }, { rootCertificate: "", placeholders: {} });
    if (isWanted()) return;
    await vm.within(60, () => vm.daemon.exec({ id: "prime", command: ["true"], user: "1000" }, vm.call));
  }
}
