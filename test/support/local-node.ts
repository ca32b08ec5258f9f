import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspectMachine, noProgress } from "../../src/main/machine.ts";
import { readSettings } from "../../src/main/settings.ts";
import { TemplateSnapshots } from "../../src/node/pool/template-snapshots.ts";
import { systemClock, type Clock } from "../../src/resources/clock.ts";
import { sizeFor } from "../../src/resources/size.ts";
import { packageRoot } from "./server.ts";

/** One real engine of this machine in this process, with no server above it. By default it is the best one. */
export async function openLocalNode(engineName?: string, clock: Clock = systemClock) {
  const home = await mkdtemp(join(tmpdir(), "space-test-"));
  const machine = await inspectMachine(readSettings({ ...process.env, SPACE_HOME: home }, packageRoot), noProgress);
  const engine = machine.engines.find(({ offer }) => offer.name === (engineName ?? offer.name));
  if (!engine) throw new Error(`The engine cannot run here: ${JSON.stringify(machine.findings, null, 2)}`);
  return {
    ...machine,
    home,
    engine,
    flavour: { engine, size: sizeFor() },
    snapshots: new TemplateSnapshots(machine.artifacts, machine.images, clock),
    close: () => rm(home, { recursive: true, force: true }),
  };
}
