import { readdirSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, expect, it } from "vitest";
import { readMounts } from "../../src/node/host/mounts.ts";
import { Cgroups } from "../../src/node/engines/cgroups.ts";
import { survivorsOf, vmmsOf } from "../support/host-processes.ts";
import { openLocalNode } from "../support/local-node.ts";
import { startMockHosts } from "../support/mock-hosts.ts";
import { startServer } from "../support/server.ts";

const node = await openLocalNode("firecracker");
await node.vms.ensureTemplate(node.flavour).finally(node.close);

const home = await mkdtemp(join(tmpdir(), "space-test-"));
const hosts = await startMockHosts([]);
afterAll(hosts.stop);
await writeFile(join(home, "mock-ca.pem"), hosts.ca.cert);
let server = await startServer({
  SPACE_HOME: home,
  SPACE_WARM_POOL: "1",
  SPACE_EGRESS_HOSTS: "api.test=127.0.0.1",
  SPACE_EGRESS_PRIVATE: "127.0.0.1/32",
  SPACE_EGRESS_CA: join(home, "mock-ca.pem"),
  SPACE_EGRESS_RESOLVERS: hosts.resolver.address,
});
afterAll(() => server.stop().then(() => rm(home, { recursive: true })));

const metrics = async () => (await fetch(`${server.url}/metrics`)).text();
const machines = () => readdirSync(join(home, "machines"));
const cgroupsOf = (ids: string[]) => ids.flatMap((id) => Cgroups.find(readMounts()).pathsOf(id));

it("publishes its engines, best first", async () => {
  const [{ engines, architecture }] = await server.client.nodes.list();
  expect(architecture).toBe("amd64");
  expect(engines.map(({ name, isolation }) => [name, isolation])).toEqual([
    ["firecracker", "Hardware"],
    ["qemu", "Hardware"],
  ]);
});

it("creates from the warm pool through REST, and serves exec and files", async () => {
  await expect.poll(metrics).toContain('space_node_vms{state="warm"} 1');
  const { name, placement } = await server.client.sandboxes.create({ isolation: "Hardware" });
  expect(placement).toMatchObject({ engine: "firecracker", isolation: "Hardware" });
  expect(await metrics()).toContain('space_node_claims_total{engine="firecracker",pool="hit"} 1');

  const box = server.client.sandbox(name);
  await box.files.write("in.txt", Buffer.from("forty-two"));
  expect(await box.exec({ command: "tr a-z A-Z < in.txt > out.txt; hostname" })).toMatchObject({ stdout: `${name}\n` });
  expect(await text(await box.files.read("out.txt"))).toBe("FORTY-TWO");
  await server.client.sandboxes.delete(name);
});

it("carries a request out with its credential, and a connection in", async () => {
  const { client } = server;
  const { host, port, url, requests } = await hosts.serve("api.test");
  await client.credentials.create({ name: "api", hosts: [host], env: "TOKEN", value: "dummy-secret" });
  const network = { allow: [{ host, ports: [port] }] };
  const { name } = await client.sandboxes.create({ engine: "firecracker", network, credentials: ["api"] });
  const box = client.sandbox(name);
  await box.processes.start({ command: "python3 -m http.server --bind 127.0.0.1 8000" });

  const called = await box.exec({ command: `curl -sS -o reply -H "Authorization: Bearer $TOKEN" ${url}` });
  expect(called, called.stderr).toMatchObject({ exitCode: 0 });
  expect(requests).toMatchObject([{ headers: { authorization: "Bearer dummy-secret" } }]);
  const served = async () => (await box.ports.fetch(8000, "/reply")).text();
  await expect.poll(served, { interval: 1000, timeout: 200_000 }).toBe("hello from api.test");
  await client.sandboxes.delete(name);
});

it("runs a sandbox that pins QEMU on QEMU, with KVM", async () => {
  const body = {
    engine: "qemu",
    command: ["cat", "/sys/devices/system/clocksource/clocksource0/available_clocksource"],
  };
  const { name } = await server.client.sandboxes.create({ ...body, captureOutput: true });
  await expect
    .poll(() => server.client.sandboxes.get(name))
    .toMatchObject({
      phase: "Succeeded",
      placement: { engine: "qemu", isolation: "Hardware" },
      output: expect.stringContaining("kvm-clock"),
    });
});

it("leaves no VMM when the server is killed, and no jail or cgroup once it is back", async () => {
  await expect.poll(metrics).toContain('space_node_vms{state="warm"} 1');
  const [vmms, ids] = [vmmsOf(server.pid), machines()];
  expect(cgroupsOf(ids)).not.toEqual([]);
  await server.stop("SIGKILL");
  await expect.poll(() => survivorsOf(vmms)).toEqual([]);

  server = await startServer({ SPACE_HOME: home, SPACE_WARM_POOL: "0" });
  await expect.poll(() => [machines(), cgroupsOf(ids)]).toEqual([[], []]);
});

it("fails a sandbox whose VMM crashes, and leaves nothing", async () => {
  const { name } = await server.client.sandboxes.create({});
  const ids = machines();
  process.kill(vmmsOf(server.pid)[0].pid, "SIGKILL");
  await expect.poll(() => server.client.sandboxes.get(name)).toMatchObject({ phase: "Failed", reason: "VmCrashed" });
  expect([machines(), cgroupsOf(ids)]).toEqual([[], []]);
});
