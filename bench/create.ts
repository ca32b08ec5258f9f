import { openLocalNode } from "../test/support/local-node.ts";
import type { TestServer } from "../test/support/server.ts";
import { timed, type Row } from "./report.ts";
import { prepareContainer } from "./runc.ts";
import { createAndRunTrue, untilWarm, withServer } from "./server.ts";

const rounds = 20;
const discardedRounds = 3;

/** Takes the two in turn, so that whatever else the machine does falls on both. */
async function inTurn(measure: () => Promise<number>, measureBaseline: () => Promise<number>) {
  const [samples, baseline]: number[][] = [[], []];
  for (let round = 0; round < discardedRounds + rounds; round++) {
    baseline.push(await measureBaseline());
    samples.push(await measure());
  }
  return [samples.slice(discardedRounds), baseline.slice(discardedRounds)];
}

async function timeCreate(server: TestServer): Promise<number> {
  let name = "";
  const elapsed = await timed(async () => (name = await createAndRunTrue(server)));
  await server.client.sandboxes.delete(name);
  return elapsed;
}

export async function warmCreate(): Promise<Row> {
  const container = await prepareContainer();
  const [samples, baseline] = await withServer(2, (server) =>
    inTurn(
      () => timeCreate(server),
      () => untilWarm(server, 2).then(() => timed(container.run)),
    ),
  ).finally(container.remove);
  const name = "REST create plus `true`, from the warm pool";
  return { name, unit: "ms", samples, baseline: { name: "`runc run` of `true`", samples: baseline }, limit: 3 };
}

export async function coldCreate(): Promise<Row> {
  const node = await openLocalNode();
  async function timeBareRestore() {
    let vm;
    const elapsed = await timed(async () => {
      vm = await node.vms.restore(node.flavour);
      await vm.daemon.exec({ id: "bench", command: ["true"] }, vm.call);
    });
    await vm.destroy();
    return elapsed;
  }
  const [samples, baseline] = await withServer(0, (server) =>
    inTurn(() => timeCreate(server), timeBareRestore),
  ).finally(node.close);
  const name = "REST create plus `true`, with an empty pool";
  return {
    name,
    unit: "ms",
    samples,
    baseline: { name: "the bare engine's restore plus `true`", samples: baseline },
    limit: 1.25,
  };
}
