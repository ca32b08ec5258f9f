import { openLocalNode } from "../test/support/local-node.ts";
import { timed } from "./report.ts";

export const bareRestore = "the bare engine's restore plus `true`";

/** Lends a way to time a restore of the template and a first command, with no API, store or controller. */
export async function withBareEngine<T>(work: (timeRestore: () => Promise<number>) => Promise<T>): Promise<T> {
  const node = await openLocalNode();
  return work(async () => {
    let vm;
    const elapsed = await timed(async () => {
      vm = await node.vms.restore(node.flavour);
      await vm.daemon.exec({ id: "bench", command: ["true"] }, vm.call);
    });
    await vm.destroy();
    return elapsed;
  }).finally(node.close);
}
