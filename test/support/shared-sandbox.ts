import { readFile } from "node:fs/promises";
import { afterAll, expect } from "vitest";
import type { SandboxBody } from "../../src/resources/rest.ts";
import { startServer } from "./server.ts";

/** A server and one sandbox for a whole test file. Await it at the file's top level. */
export async function startSharedSandbox(body: SandboxBody = {}) {
  // Warm VMs that nothing will claim would only compete with this one for the CPU.
  const server = await startServer({ SPACE_WARM_POOL: "0" });
  afterAll(() => server.stop());
  const { name } = await server.client.sandboxes.create(body).catch(async (error: unknown) => {
    await server.stop();
    throw error;
  });
  const box = server.client.sandbox(name);
  const url = `${server.url}/v1/sandboxes/${name}`;
  const authorization = `Bearer ${server.apiKey}`;

  /** The stdout of a script that must succeed. */
  async function sh(command: string, user?: string): Promise<string> {
    const result = await box.exec({ command, user });
    expect(result, result.stderr).toMatchObject({ exitCode: 0 });
    return result.stdout;
  }

  /** For what the SDK hides. `path` starts below the sandbox. */
  function request(path: string, init: RequestInit & { headers?: Record<string, string> } = {}) {
    return fetch(`${url}${path}`, { ...init, headers: { authorization, ...init.headers } });
  }

  /** How many processes have exactly this command line. */
  async function count(commandLine: string): Promise<number> {
    return Number((await box.exec({ command: ["pgrep", "-cxf", commandLine] })).stdout);
  }

  /** The most memory that the server has held so far. */
  async function serverPeakBytes(): Promise<number> {
    return Number(/VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${server.pid}/status`, "utf8"))?.[1]) * 1024;
  }

  return { client: server.client, box, url, authorization, sh, request, count, serverPeakBytes };
}
