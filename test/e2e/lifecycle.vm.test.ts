import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { mkdir, readdir, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { afterAll, describe, expect, it, onTestFinished } from "vitest";
import { descendantsOf, survivorsOf, vmmsOf } from "../support/host-processes.ts";
import { openLocalNode } from "../support/local-node.ts";
import { scratchFolder } from "../support/scratch.ts";
import { startServer, type TestServer } from "../support/server.ts";

const server = await startServer({ SPACE_WARM_POOL: "0" });
afterAll(() => server.stop());
const { client } = server;

async function create(body = {}) {
  const { name } = await client.sandboxes.create(body);
  onTestFinished(async () => void ((await client.sandboxes.find(name)) && (await client.sandboxes.delete(name))));
  return { name, box: client.sandbox(name) };
}

/** All that a server holds for its VMs. Only connections to them are Unix stream sockets. */
function holdings({ pid, home }: TestServer) {
  return {
    processes: descendantsOf(pid).filter(({ name }) => name !== "esbuild"),
    files: readdirSync(join(home, "machines")),
    sockets: unixSocketsOf(pid),
  };
}

function unixSocketsOf(pid: number): number {
  const unix = readFileSync(`/proc/${pid}/net/unix`, "utf8");
  const inodes = readdirSync(`/proc/${pid}/fdinfo`).flatMap((fd) => {
    try {
      return /^ino:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/fdinfo/${fd}`, "utf8"))![1];
    } catch {
      return [];
    }
  });
  return inodes.filter((inode) => new RegExp(` ${inode}( |$)`, "m").test(unix)).length;
}

const idle = holdings(server);

describe("nothing of a sandbox stays on its node", () => {
  it("after a delete", async () => {
    const { name, box } = await create();
    await box.processes.start({ command: "sleep 999" });
    const { processes, files } = holdings(server);
    expect(files).toHaveLength(1);

    await client.sandboxes.delete(name);
    expect(holdings(server)).toMatchObject({ processes: [], files: [] });
    await expect.poll(() => [holdings(server), survivorsOf(processes)]).toEqual([idle, []]);
  });

  it("after a delete that overtakes its start", async () => {
    const { name } = await client.sandboxes.create({}, { wait: false });
    await expect.poll(() => readdirSync(join(server.home, "machines")), { interval: 1 }).toHaveLength(1);
    await client.sandboxes.delete(name);
    expect(holdings(server)).toMatchObject({ processes: [], files: [] });
  });

  it("after its expiry", async () => {
    const { name } = await create();
    await client.sandboxes.patch(name, { ttlSeconds: 1 });
    await expect.poll(() => client.sandboxes.find(name)).toBeUndefined();
    await expect.poll(() => holdings(server)).toEqual(idle);
  });

  it.each([
    [["python3", "-c", "print(6 * 7)"], { phase: "Succeeded", reason: "Completed", exitCode: 0, output: "42\n" }],
    [["sh", "-c", "echo no >&2; exit 3"], { phase: "Failed", reason: "CommandFailed", exitCode: 3, output: "no\n" }],
    [["no-such-tool"], { phase: "Failed", exitCode: 127, output: "no-such-tool: command not found\n" }],
  ])("after its command %j ends, though the outcome does", async (command, outcome) => {
    const { name, box } = await create({ command, captureOutput: true });
    await expect.poll(() => client.sandboxes.get(name)).toMatchObject(outcome);
    expect(holdings(server)).toMatchObject({ processes: [], files: [] });
    await expect(box.exec({ command: "true" })).rejects.toMatchObject({ code: "not_running" });
  });

  it("after its VMM is killed, which fails its streams with a typed error", async () => {
    const { name, box } = await create();
    const { id } = await box.processes.start({ command: "echo a; sleep 999; exit 7" });
    const output = box.processes.output(id);
    expect(String((await output.next()).value.data)).toBe("a\n");

    process.kill(vmmsOf(server.pid)[0].pid, "SIGKILL");
    await expect(output.next()).rejects.toMatchObject({ code: "sandbox_lost" });
    await expect.poll(() => client.sandboxes.get(name)).toMatchObject({ phase: "Failed", reason: "VmCrashed" });
    await expect.poll(() => holdings(server)).toEqual(idle);
  });

  it("after the server is killed and started again, in a home too deep for a socket's address", async () => {
    const SPACE_HOME = join(await scratchFolder(), "deep".repeat(30));
    const first = await startServer({ SPACE_HOME, SPACE_WARM_POOL: "0" });
    const { name } = await first.client.sandboxes.create({}).finally(() => onTestFinished(() => void first.stop()));
    const { processes } = holdings(first);
    await first.stop("SIGKILL");
    await expect.poll(() => survivorsOf(processes)).toEqual([]);

    const second = await startServer({ SPACE_HOME, SPACE_WARM_POOL: "0" });
    onTestFinished(async () => void (await second.stop()));
    await expect
      .poll(() => second.client.sandboxes.get(name))
      .toMatchObject({ phase: "Failed", reason: "NodeRestarted" });
    await expect.poll(() => holdings(second).files).toEqual([]);
  });
});

it("shows a sandbox nothing of another, or of the host", async () => {
  const marker = `marker-${randomUUID()}`;
  const hostFile = join(await scratchFolder(), marker);
  await writeFile(hostFile, "");
  const hostServer = createServer((socket) => socket.end()).listen(0, "127.0.0.1");
  onTestFinished(() => void hostServer.close());
  await once(hostServer, "listening");
  const { port } = hostServer.address();

  const [one, two] = await Promise.all([create({ env: { SECRET: marker } }), create()]);
  await one.box.exec({ command: `mkdir -p ${dirname(hostFile)}; touch ${hostFile} /dev/shm/${marker}` });
  const listen = `import socket, time; s = socket.create_server(("127.0.0.1", ${port})); print("${marker}", flush=True); time.sleep(999)`;
  const { id } = await one.box.processes.start({ command: ["python3", "-c", listen] });
  await one.box.processes.output(id).next();

  const look = `
    test -e ${hostFile} && echo file
    test -e /dev/shm/${marker} && echo memory
    test -n "$SECRET" && echo env
    pgrep -x python3 > /dev/null && echo process
    (: < /dev/tcp/127.0.0.1/${port}) 2> /dev/null && echo port
    ls /sys/class/net; hostname`;
  const seenBy = async ({ box }) => (await box.exec({ command: look, user: "root" })).stdout.trim().split("\n");
  expect(await seenBy(one)).toEqual(["file", "memory", "env", "process", "port", "lo", one.name]);
  expect(await seenBy(two)).toEqual(["lo", two.name]);
});

it("says why a VM cannot start, with the end of its console, and leaves nothing", async () => {
  // A cache that has the real images, but for a root file system that is not one.
  const node = await openLocalNode();
  onTestFinished(node.close);
  const [realCache, base] = [dirname(dirname(node.images.root)), basename(dirname(node.images.root))];
  const cache = join(node.home, basename(realCache));
  await mkdir(join(cache, base), { recursive: true });
  await writeFile(join(cache, base, "root.erofs"), Buffer.alloc(2 ** 20), { mode: 0o644 });
  for (const name of await readdir(realCache)) {
    if (!/^(base|snapshot)-/.test(name)) await symlink(join(realCache, name), join(cache, name));
  }

  const broken = await startServer({ SPACE_CACHE: node.home, SPACE_WARM_POOL: "0" });
  onTestFinished(async () => void (await broken.stop()));
  await expect(broken.client.sandboxes.create({})).rejects.toMatchObject({
    code: "start_failed",
    message: expect.stringContaining("mount /dev/vdb on /image"),
  });
  expect(holdings(broken)).toMatchObject({ processes: [], files: [] });
});
