import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

interface ServiceOptions {
  program: string;
  args: (folder: string) => string[];
  env?: NodeJS.ProcessEnv;
  /** Written into its folder first. */
  files?: Record<string, string>;
  /** Rejects until the server is ready. */
  ready: () => Promise<unknown>;
}

/** A server with a folder of its own as its home. It inherits no credentials, proxies or settings. */
export async function startService({ program, args, env, files = {}, ready }: ServiceOptions) {
  const folder = await mkdtemp(join(tmpdir(), "space-service-"));
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  let child: ChildProcess;

  async function start(): Promise<void> {
    let log = "";
    child = spawn(program, args(folder), { cwd: folder, env: { HOME: folder, PATH: process.env.PATH, ...env } });
    const keep = (chunk: Buffer) => (log = (log + chunk.toString()).slice(-4096));
    for (const output of [child.stdout, child.stderr]) output?.on("data", keep);
    await vi.waitFor(ready, { timeout: 120_000, interval: 100 }).catch((cause: unknown) => {
      throw new Error(`${program} did not become ready:\n${log}`, { cause });
    });
  }

  async function kill(): Promise<void> {
    if (child.kill("SIGKILL")) await once(child, "exit");
  }

  async function stop(): Promise<void> {
    await kill();
    await rm(folder, { recursive: true, force: true });
  }

  await start().catch((error: unknown) => stop().then(() => Promise.reject(error)));
  return {
    folder,
    /** Keeps its folder, for `start`. */
    kill,
    start,
    /** Its connections stay open, and nothing answers. */
    freeze: () => void child.kill("SIGSTOP"),
    thaw: () => void child.kill("SIGCONT"),
    stop,
  };
}

/** The URL of a test double on loopback, which lasts until the current test ends. */
export async function serveDouble(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
