import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { startServer, type TestServer } from "../test/support/server.ts";

export async function withServer<T>(warmPool: number, work: (server: TestServer) => Promise<T>): Promise<T> {
  const server = await startServer({ SPACE_WARM_POOL: String(warmPool) });
  return work(server).finally(() => server.stop());
}

export async function untilWarm({ url }: TestServer, count: number): Promise<void> {
  const isWarm = async () =>
    (await (await fetch(`${url}/metrics`)).text()).includes(`space_node_vms{state="warm"} ${count}\n`);
  while (!(await isWarm())) await sleep(100);
}

/** Returns the new sandbox's name. */
export async function createAndRunTrue({ client }: TestServer): Promise<string> {
  const { name } = await client.sandboxes.create({});
  const { exitCode } = await client.sandbox(name).exec({ command: ["true"] });
  if (exitCode !== 0) throw new Error(`true exited with ${exitCode}.`);
  return name;
}

/** A field, such as Pss, of one of a process's files in /proc. */
export function memoryMiB(pid: number, file: "smaps_rollup" | "status", field: string): number {
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/${file}`, "utf8"))?.[1]) / 1024;
}
