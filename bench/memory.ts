import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { descendantsOf, vmmsOf } from "../test/support/host-processes.ts";
import type { Row } from "./report.ts";
import { createAndRunTrue, memoryMiB, untilWarm, withServer } from "./server.ts";

const idleSandboxes = 20;

/** Each has come from the warm pool and run a command. The pool's one waiting VM is counted as a sandbox too. */
export function idleMemory(): Promise<Row> {
  return withServer(1, async (server) => {
    for (let count = 1; count < idleSandboxes; count++) await untilWarm(server, 1).then(() => createAndRunTrue(server));
    await untilWarm(server, 1);
    await sleep(10_000);
    const pss = (processes) => processes.reduce((sum, { pid }) => sum + memoryMiB(pid, "smaps_rollup", "Pss"), 0);
    const vmms = vmmsOf(server.pid);
    const jailMiB = (pss(descendantsOf(server.pid).filter(({ name }) => name !== "esbuild")) - pss(vmms)) / vmms.length;
    const samples = vmms.map((vmm) => pss([vmm]) + jailMiB);
    return { name: `PSS of an idle sandbox and its jail, among ${idleSandboxes}`, unit: "MiB", samples, limit: 64 };
  });
}

export function uploadMemory(): Promise<Row> {
  return withServer(0, async (server) => {
    const box = server.client.sandbox(await createAndRunTrue(server));
    const beforeMiB = memoryMiB(server.pid, "status", "VmRSS");
    const mebibyte = randomBytes(2 ** 20);
    async function* gibibyte() {
      for (let count = 0; count < 1024; count++) yield mebibyte;
    }
    const { size } = await box.files.write("upload", gibibyte());
    if (size !== 2 ** 30) throw new Error(`The upload left ${size} bytes.`);
    const samples = [memoryMiB(server.pid, "status", "VmHWM") - beforeMiB];
    return { name: "Peak growth of the server in a 1 GiB upload", unit: "MiB", samples, limit: 100 };
  });
}
