import { existsSync, readdirSync, readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { Client } from "undici";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { statusOf, vmmsOf } from "../../../support/host-processes.ts";
import { openLocalNode } from "../../../support/local-node.ts";

const node = await openLocalNode("firecracker");
afterAll(() => node.close());

async function restore() {
  const vm = await node.vms.restore(node.flavour);
  onTestFinished(() => vm.destroy());
  await vm.daemon.ping({}, vm.call);
  return vm;
}

it(`gives each VM a uid and cgroup v${node.cgroups?.version} limits of its own, and removes them`, async () => {
  const vms = [await restore(), await restore()];
  const vmms = vmmsOf(process.pid).map(({ pid }) => ({ pid, uid: statusOf(pid).Uid.split("\t")[0] }));
  expect(new Set(vmms.map(({ uid }) => uid)).size).toBe(2);

  for (const { pid, uid } of vmms) {
    const paths = node.cgroups.pathsOf(uid);
    const read = (file: string) => readFileSync(paths.map((path) => join(path, file)).find(existsSync), "utf8").trim();
    for (const path of paths) expect(readFileSync(join(path, "cgroup.procs"), "utf8").split("\n")).toContain(`${pid}`);
    const [cpu, memory] =
      node.cgroups.version === 2 ? ["cpu.max", "memory.max"] : ["cpu.cfs_quota_us", "memory.limit_in_bytes"];
    expect([cpu, memory, "pids.max"].map((file) => parseInt(read(file)))).toEqual([125_000, 644 * 2 ** 20, 33]);
  }

  process.kill(vmms[0].pid, "SIGKILL");
  process.kill(vmms[1].pid, "SIGSTOP");
  await Promise.all(vms.map((vm) => vm.destroy()));
  expect(vmms.flatMap(({ uid }) => node.cgroups.pathsOf(uid))).toEqual([]);
  expect(readdirSync(node.workspaces.root)).toEqual([]);
});

it("restores with rate limits, dirty-page tracking and no network device, from memory that it cannot write", async () => {
  await restore();
  const [{ pid }] = vmmsOf(process.pid);
  const api = new Client("http://firecracker", { socketPath: `/proc/${pid}/root/api.sock` });
  onTestFinished(() => api.destroy());
  const config = await (await api.request({ method: "GET", path: "/vm/config" })).body.json();

  const rate_limiter = {
    bandwidth: { size: 256 * 2 ** 20, refill_time: 1000 },
    ops: { size: 10_000, refill_time: 1000 },
  };
  expect(config).toMatchObject({
    "machine-config": { track_dirty_pages: true },
    "network-interfaces": [],
    drives: Array(3).fill({ rate_limiter }),
  });
  await expect(open(`/proc/${pid}/root/snapshot-memory`, "r+")).rejects.toMatchObject({ code: "EROFS" });
});
