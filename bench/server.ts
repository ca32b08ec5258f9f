import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { GuestClient } from "../src/clients/sdk/guest-client.ts";
import { startServer, type TestServer } from "../test/support/server.ts";

export async function withServer<T>(warmPool: number, work: (server: TestServer) => Promise<T>, env = {}): Promise<T> {
  const server = await startServer({ SPACE_WARM_POOL: String(warmPool), ...env });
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
  await mustRun(client.sandbox(name), ["true"]);
  return name;
}

export async function mustRun(guest: GuestClient, command: string | string[]): Promise<void> {
  const { exitCode, stderr } = await guest.exec({ command });
  if (exitCode !== 0) throw new Error(`A command exited with ${exitCode}: ${stderr}`);
}

export async function withFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "space-bench-"));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/** A field, such as Pss, of one of a process's files in /proc. */
export function memoryMiB(pid: number, file: "smaps_rollup" | "status", field: string): number {
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/${file}`, "utf8"))?.[1]) / 1024;
}
