import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect } from "vitest";
import type { SpaceClient } from "../../../src/clients/sdk/client.ts";
import type { Destination } from "../../../src/resources/network.ts";

/** It takes the daemon's own descriptor of the link, and stops the daemon as a debugger would. */
const takeover = `
import ctypes, os, subprocess
libc = ctypes.CDLL(None)
PIDFD_GETFD, PTRACE_ATTACH = 438, 16
[theirs] = [int(fd) for fd in os.listdir("/proc/1/fd") if "vport" in os.path.realpath(f"/proc/1/fd/{fd}")]
os.dup2(libc.syscall(PIDFD_GETFD, os.pidfd_open(1), theirs, 0), 3)
input()
assert libc.ptrace(PTRACE_ATTACH, 1, 0, 0) == 0
node = ["/.space/lib/ld.so", "--library-path", "/.space/lib", "/.space/bin/node", "--jitless"]
subprocess.run([*node, "/tmp/rogue.cjs"], pass_fds=[3])`;

interface Attempt {
  to: Destination;
  /** Speaks TLS with this name. */
  servername?: string;
  text?: string;
  /** Sent bare first. */
  frame?: { type: number; id: number };
}

/** Puts a rogue in place of the daemon of a session on QEMU. Gives the function that has it try a connection. */
export async function replaceDaemon(client: SpaceClient, session: string) {
  const guest = client.session(session);
  const entryPoints = [fileURLToPath(new URL("rogue-daemon.ts", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: "node", write: false });
  await guest.files.write("/tmp/rogue.cjs", outputFiles[0].contents);
  const { id } = await guest.processes.start({ command: ["python3", "-c", takeover], user: "root", stdin: true });
  await guest.processes.writeStdin(id, Buffer.from("\n"));

  // The host greets its guest afresh at each resume, and whoever holds the link then answers.
  async function greeter(): Promise<string> {
    await client.sessions.pause(session);
    await client.sessions.resume(session);
    return (await guest.exec({ command: "echo $0" }, { signal: AbortSignal.timeout(5000) })).stdout;
  }
  await expect.poll(greeter, { timeout: 200_000 }).toBe("rogue");
  return async (attempt: Attempt) => (await guest.exec({ command: JSON.stringify(attempt) })).stdout;
}

export function request(host: string, token: string): string {
  return `GET / HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${token}\r\nConnection: close\r\n\r\n`;
}
