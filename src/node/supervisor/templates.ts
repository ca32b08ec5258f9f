import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { SpaceError } from "../../resources/errors.ts";
import { Flavour } from "../../resources/node.ts";
import { formatMiB } from "../../resources/size.ts";
import type { Engine, GuestImages, Machine } from "../engines/engine.ts";
import type { Artifacts } from "../images/artifacts.ts";

const name = "snapshot";
const label = "flavour.json";
/** Its folder is named after its inputs, but no two boots from those are alike. */
const bootId = "boot-id";

/** The snapshot of one boot for each flavour, which all VMs of that flavour are restored from. */
export class Templates {
  constructor(
    private readonly artifacts: Artifacts,
    readonly images: GuestImages,
    private readonly engines: Engine[],
  ) {}

  locate(flavour: Flavour): string {
    return this.artifacts.locate({ name, inputs: this.inputsOf(flavour) });
  }

  /** Those that today's engines and images can use. */
  async list(): Promise<Flavour[]> {
    const flavours: Flavour[] = [];
    for (const directory of await this.artifacts.list(name)) {
      const text = await readFile(join(directory, label), "utf8").catch(() => "null");
      const { data: flavour } = Flavour.safeParse(JSON.parse(text));
      const isOffered = this.engines.some(({ offer }) => offer.name === flavour?.engine);
      if (flavour && isOffered && this.locate(flavour) === directory) flavours.push(flavour);
    }
    return flavours;
  }

  /** If there is none yet, boots a machine, and snapshots it once `warmUp` has settled. That owns the machine. */
  async ensure(flavour: Flavour, warmUp: (machine: Machine) => Promise<void>): Promise<void> {
    const { engine, size } = flavour;
    await this.artifacts.obtain({
      name,
      title: `Booting the template once on ${engine}, at ${size.cpu} CPU and ${formatMiB(size.memoryMiB)}`,
      inputs: this.inputsOf(flavour),
      build: async (directory) => {
        const machine = await this.engineOf(flavour).boot({ images: this.images, size });
        await warmUp(machine);
        await machine.snapshot(directory);
        await writeFile(join(directory, label), JSON.stringify(flavour));
        await writeFile(join(directory, bootId), randomUUID());
      },
    });
  }

  /** The same on two nodes only if they have the very same snapshot. */
  idOf(flavour: Flavour): Promise<string> {
    return readFile(join(this.locate(flavour), bootId), "utf8");
  }

  restore(flavour: Flavour): Promise<Machine> {
    return this.engineOf(flavour).restore({ images: this.images, size: flavour.size }, this.locate(flavour));
  }

  private inputsOf(flavour: Flavour): unknown[] {
    const { cpu, memoryMiB, diskMiB } = flavour.size;
    const imageNames = Object.values({ ...this.images }).map((path) => basename(dirname(path)));
    return [bootId, flavour.engine, this.engineOf(flavour).fingerprint, imageNames, cpu, memoryMiB, diskMiB];
  }

  engineOf({ engine }: Pick<Flavour, "engine">): Engine {
    const found = this.engines.find(({ offer }) => offer.name === engine);
    if (!found) throw new SpaceError("unschedulable", `This node cannot run ${engine}.`);
    return found;
  }
}
