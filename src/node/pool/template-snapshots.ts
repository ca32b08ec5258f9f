import { basename, dirname } from "node:path";
import type { Clock } from "../../resources/clock.ts";
import { formatMiB, type Size } from "../../resources/size.ts";
import type { Engine, GuestImages, MachineSpec } from "../engines/engine.ts";
import type { Artifacts } from "../images/artifacts.ts";
import { Vm } from "./vm.ts";

/** What a VM is restored from. VMs of one flavour are alike until they are claimed. */
export interface Flavour {
  engine: Engine;
  size: Size;
}

/** Reads the usual programs into the guest's page cache, where all clones share them, and settles its disk. */
const warmUp = "true; python3 -c 'import json, platform'; ls / > /dev/null; sync";

const bootSeconds = 300;

/** Boots each flavour once, and makes every VM by restoring that boot. */
export class TemplateSnapshots {
  private readonly building = new Map<string, Promise<string>>();
  private readonly booting = new Set<Vm>();
  private closed = false;

  constructor(
    private readonly artifacts: Artifacts,
    private readonly images: GuestImages,
    private readonly clock: Clock,
  ) {}

  async restore(flavour: Flavour): Promise<Vm> {
    const machine = await flavour.engine.restore(this.specOf(flavour), await this.obtain(flavour));
    return new Vm(machine, this.clock);
  }

  /** The snapshot's directory. */
  obtain(flavour: Flavour): Promise<string> {
    const { engine, size } = flavour;
    const imageNames = Object.values({ ...this.images }).map((path) => basename(dirname(path)));
    const recipe = {
      name: `snapshot-${engine.offer.name}`,
      title: `Booting the template once, at ${size.cpu} CPU and ${formatMiB(size.memoryMiB)}`,
      inputs: [engine.fingerprint, imageNames, [size.cpu, size.memoryMiB, size.diskMiB], warmUp],
      build: (directory: string) => this.build(flavour, directory),
    };
    const key = this.artifacts.locate(recipe);
    const building = this.building.get(key) ?? this.artifacts.obtain(recipe).finally(() => this.building.delete(key));
    this.building.set(key, building);
    return building;
  }

  /** Ends the boots that are under way. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.booting].map((vm) => vm.destroy()));
  }

  private specOf({ size }: Flavour): MachineSpec {
    return { images: this.images, size };
  }

  private async build(flavour: Flavour, directory: string): Promise<void> {
    const vm = new Vm(await flavour.engine.boot(this.specOf(flavour)), this.clock);
    this.booting.add(vm);
    try {
      if (this.closed) throw new Error("The node is stopping.");
      await vm.within(bootSeconds, async () => {
        await vm.daemon.ping({}, vm.call);
        await prime(vm);
        await vm.daemon.exec({ id: "warm-up", command: warmUp }, vm.call);
      });
      await vm.machine.snapshot(directory);
    } finally {
      this.booting.delete(vm);
      await vm.destroy();
    }
  }
}

/** Goes through the steps of a claim and a first command, which are slow the first time that a VM takes them. */
export async function prime(vm: Vm, isWanted = () => false): Promise<void> {
  // More would help little, and all code that an emulated guest has run stays in its VMM's memory.
  for (const hostname of ["warming", "warm"]) {
    if (isWanted()) return;
    await vm.configure({ hostname, env: {}, user: "root" });
    if (isWanted()) return;
    await vm.within(60, () => vm.daemon.exec({ id: "prime", command: ["true"], user: "1000" }, vm.call));
  }
}
