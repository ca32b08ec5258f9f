import { readdirSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, expect, it } from "vitest";
import { readMounts } from "../../src/node/host/mounts.ts";
import { Cgroups } from "../../src/node/engines/cgroups.ts";
import { survivorsOf, vmmsOf } from "../support/host-processes.ts";
import { openLocalNode } from "../support/local-node.ts";
import { startServer } from "../support/server.ts";

const node = await openLocalNode("firecracker");
await node.vms.ensureTemplate(node.flavour).finally(node.close);

const home = await mkdtemp(join(tmpdir(), "space-test-"));
let server = await startServer({ SPACE_HOME: home, SPACE_WARM_POOL: "1" });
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
