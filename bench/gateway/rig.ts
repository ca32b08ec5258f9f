import { fork, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { connect, createServer, type AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { createEgressRoot, openAuthorityIssuer } from "../../src/control-plane/installation/egress-authority.ts";
import type { Access } from "../../src/node/gateway/contract.ts";
import { systemClock } from "../../src/resources/clock.ts";
import { startMockHosts } from "../../test/support/mock-hosts.ts";

/** The one name that wrk and mitmproxy can look up with no set-up. */
export const host = "localhost";

export type Rig = Awaited<ReturnType<typeof openRig>>;

export async function withRig<T>(work: (rig: Rig) => Promise<T>): Promise<T> {
  const rig = await openRig();
  return work(rig).finally(rig.close);
}

async function openRig() {
  const mocks = await startMockHosts([host]);
  const folder = await mkdtemp(join(tmpdir(), "space-bench-"));
  const authority = await openAuthorityIssuer(await createEgressRoot(systemClock), systemClock).loanFor("bench");
  const children: ChildProcess[] = [];

  async function startGateway(port: number, access: Access) {
    // Bundled, as the product is. Under tsx, every closure is named as it is made, which is slow.
    const outfile = join(folder, "gateway.mjs");
    const banner = {
      js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);',
    };
    const entryPoints = [join(import.meta.dirname, "process.ts")];
    await build({ entryPoints, outfile, banner, bundle: true, platform: "node", format: "esm" });
    const child = fork(outfile, { execArgv: [] });
    children.push(child);
    child.send({ settings: mocks.settings, authority, access, to: { host, port } });
    const [address] = await once(child, "message");
    return { port: address.port as number, pid: child.pid };
  }

  /** Gives the port once the program listens on it. */
  async function startProgram(program: string, argumentsFor: (port: number) => string[], env = {}) {
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const { port } = probe.address() as AddressInfo;
    await once(probe.close(), "close");
    const child = spawn(program, argumentsFor(port), { env: { ...process.env, ...env }, stdio: "ignore" });
    children.push(child);
    for (; child.exitCode === null; await sleep(100)) {
      const socket = connect(port, "127.0.0.1");
      if (
        await once(socket, "connect").then(
          () => socket.destroy(),
          () => undefined,
        )
      )
        return port;
    }
    throw new Error(`${program} ended with ${child.exitCode} before it listened.`);
  }

  async function close() {
    await Promise.all(children.map((child) => child.kill() && once(child, "exit")));
    mocks.stop();
    await rm(folder, { recursive: true });
  }

  return { mocks, folder, root: authority.root, startGateway, startProgram, close };
}
