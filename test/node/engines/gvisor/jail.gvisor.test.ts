import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished, vi } from "vitest";
import { checkpointFiles } from "../../../../src/node/engines/gvisor/snapshot/layout.ts";
import { CheckpointPacker } from "../../../../src/node/engines/gvisor/snapshot/packer.ts";
import { setTimerSlack } from "../../../../src/node/engines/gvisor/timer-slack.ts";
import { isRoot } from "../../../../src/node/host/programs.ts";
import { run } from "../../../../src/node/host/run.ts";
import { sizeFor } from "../../../../src/resources/size.ts";
import { descendantsOf, statusOf, survivorsOf, vmmsOf } from "../../../support/host-processes.ts";
import { openLocalNode } from "../../../support/local-node.ts";
import { installRunsc } from "../../../support/runsc.ts";
import { KiB } from "../../../support/scale.ts";
import { scratchFolder } from "../../../support/scratch.ts";
import { startServer } from "../../../support/server.ts";
import { sh } from "../steps.ts";

process.env.SPACE_RUNSC = await installRunsc();
const node = await openLocalNode("gvisor");
afterAll(() => node.close());

const small = { engine: "gvisor", size: sizeFor({ memory: "256Mi", disk: "256Mi" }) } as const;
const hasCgroups = isRoot() && (await node.cgroups?.canCreate());

async function restore() {
  const vm = await node.vms.restore(small);
  onTestFinished(() => vm.destroy());
  await vm.configure({ hostname: "box", env: {}, user: "user" });
  return vm;
}

/** The path of one of the only machine's cgroup files, by its names in versions 2 and 1. */
function cgroupFile(...names: string[]): string {
  const [id] = readdirSync(node.workspaces.root);
  return node.cgroups
    .pathsOf(id)
    .flatMap((path) => names.map((name) => join(path, name)))
    .find(existsSync);
}

it("runs gVisor's kernel on systrap under seccomp, with nothing of runsc's as root, and a root that it cannot write", async () => {
  await restore();
  const [{ pid, commandLine }] = vmmsOf(process.pid);
  expect(commandLine).not.toMatch(/kvm|--directfs=true/);
  expect(statusOf(pid)).toMatchObject({ Seccomp: "2", NoNewPrivs: "1" });
  expect(readFileSync(`/proc/${pid}/oom_score_adj`, "utf8")).toBe("1000\n");

  const jail = descendantsOf(process.pid).find(
    ({ name, commandLine }) => name === "sh" && /runsc-jail/.test(commandLine),
  );
  for (const each of descendantsOf(jail.parent)) expect(statusOf(each.pid).Uid, each.name).not.toMatch(/\b0\b/);
  for (const file of ["root", "runsc", "tools/daemon.cjs"])
    await expect(open(`/proc/${jail.pid}/root/vm/${file}`, "r+")).rejects.toThrow(/EROFS|ETXTBSY/);
});

it("finds gVisor's kernel in its jail, and sets how late the timers of all its threads may fire", async () => {
  await restore();
  const [kernel] = vmmsOf(process.pid);
  const init = descendantsOf(process.pid).find(({ pid }) => pid === kernel.parent);
  const threads = readdirSync(`/proc/${kernel.pid}/task`);
  setTimerSlack(init.parent, 7_000_000);
  const slacks = threads.map((thread) => Number(readFileSync(`/proc/${thread}/timerslack_ns`, "utf8")));
  expect(new Set(slacks)).toEqual(new Set([7_000_000]));
});

it("fills its disk as a disk fills, even for root in /tmp, and gives the space back", async () => {
  const vm = await restore();
  const disk = join(node.workspaces.root, readdirSync(node.workspaces.root)[0], "disk");
  const usedMiB = async () => parseInt(String(await run("du", ["-sm", disk])));
  const filled = await sh(vm, "sudo dd if=/dev/zero of=/tmp/big bs=8M count=50 2>&1 || true");
  expect(filled).toContain("No space left on device");
  expect(await usedMiB()).toSatisfy((mib) => mib > 200 && mib <= 260);
  expect(await sh(vm, "sudo rm /tmp/big; echo ok | tee file")).toBe("ok\n");
  await expect.poll(usedMiB).toBeLessThan(20);
});

it.runIf(hasCgroups)("puts all of a machine in cgroups of its own, and removes them", async () => {
  const vm = await restore();
  const files = [["cpu.max", "cpu.cfs_quota_us"], ["memory.max", "memory.limit_in_bytes"], ["pids.max"]].map((names) =>
    cgroupFile(...names),
  );
  expect(files.map((file) => parseInt(readFileSync(file, "utf8")))).toEqual([125_000, 832 * 2 ** 20, 2048]);
  const [{ pid }] = vmmsOf(process.pid);
  for (const file of files) expect(readFileSync(join(file, "../cgroup.procs"), "utf8").split("\n")).toContain(`${pid}`);
  await vm.destroy();
  expect(files.filter(existsSync)).toEqual([]);
});

it.runIf(hasCgroups)(
  "ends a guest that takes memory which no process owns, says so, and spares its neighbour",
  async () => {
    const [hog, neighbour] = [await restore(), await restore()];
    // Root can make a file system in memory, and one call can fill it before the daemon's signal arrives.
    const fill = `
import ctypes, os
os.mkdir("/hoard"); ctypes.CDLL(None).mount(b"none", b"/hoard", b"tmpfs", 0, b"size=4g")
os.posix_fallocate(os.open("/hoard/file", os.O_CREAT | os.O_RDWR), 0, 2 << 30)`;
    const filling = hog.daemon.exec({ id: "hog", command: ["python3", "-c", fill], user: "root" }, hog.call);
    await expect(filling).rejects.toMatchObject({ code: "sandbox_lost" });
    expect(await hog.lost).toMatchObject({ reason: "VmCrashed", message: expect.stringContaining("resources.memory") });
    expect(await sh(neighbour, "echo ok")).toBe("ok\n");
  },
);

it("has room on the host for as many processes as the daemon allows", async () => {
  const vm = await restore();
  expect(await sh(vm, "for n in $(seq 120); do sleep 999 >&- 2>&- & done; jobs | wc -l")).toBe("120\n");
  await vm.daemon.ping({}, vm.call);
});

it("keeps nothing in its checkpoints of processes that have ended", async () => {
  const vm = await restore();
  const { pack } = CheckpointPacker.prototype;
  const kernelBytes: number[] = [];
  const spy = vi.spyOn(CheckpointPacker.prototype, "pack").mockImplementation(function (checkpoint, into) {
    kernelBytes.push(statSync(checkpointFiles(checkpoint).kernel).size);
    return pack.call(this, checkpoint, into);
  });
  onTestFinished(() => spy.mockRestore());
  for (const count of [1, 20]) {
    await sh(vm, `for n in $(seq ${count}); do cat /proc/self/stat; done`);
    await node.supervisor.capture({ id: vm.machine.id, freeze: false }, vm.call);
  }
  expect(kernelBytes[1] - kernelBytes[0]).toBeLessThan(200 * KiB);
});

it("refuses to boot from a disk alone", async () => {
  const booting = node.engine.boot({ images: node.images, size: small.size }, "/absent");
  await expect(booting).rejects.toMatchObject({ code: "snapshot_incompatible" });
});

it("says why a root that is no image does not boot, and leaves nothing", async () => {
  const booting = node.engine.boot({ images: { ...node.images, root: node.images.initramfs }, size: small.size });
  await expect(booting).rejects.toMatchObject({ code: "start_failed", message: expect.stringContaining("magic") });
  expect(readdirSync(node.workspaces.root)).toEqual([]);
});

it("says that runsc refuses a snapshot of another root", async () => {
  await node.vms.ensureTemplate(small);
  const restoring = node.engine.restore(
    { images: { ...node.images, root: node.images.tools }, size: small.size },
    node.templates.locate(small),
  );
  await expect(restoring).rejects.toMatchObject({
    code: "snapshot_incompatible",
    message: expect.stringContaining("superblock"),
  });
});

it("can be destroyed in the middle of a snapshot", async () => {
  await node.vms.ensureTemplate(small);
  const machine = await node.engine.restore({ images: node.images, size: small.size }, node.templates.locate(small));
  const into = await scratchFolder();
  const [snapshot] = await Promise.allSettled([machine.snapshot(into), machine.destroy()]);
  expect(snapshot.status).toBe("rejected");
  expect([readdirSync(node.workspaces.root), vmmsOf(process.pid)]).toEqual([[], []]);
});

it("ends with a server that is killed, whose next start removes what it left", async () => {
  const env = { SPACE_HOME: await scratchFolder(), SPACE_WARM_POOL: "0" };
  const server = await startServer(env);
  onTestFinished(() => server.stop());
  await server.client.sandboxes.create({ engine: "gvisor" });
  const [processes, ids] = [descendantsOf(server.pid), readdirSync(join(server.home, "machines"))];
  await server.stop("SIGKILL");
  await expect.poll(() => survivorsOf(processes)).toEqual([]);

  const next = await startServer(env);
  onTestFinished(() => next.stop());
  const isLeft = (id: string) => existsSync(join(server.home, "machines", id)) || node.cgroups?.pathsOf(id).length;
  await expect.poll(() => ids.filter(isLeft)).toEqual([]);
});

it.runIf(isRoot())("runs, pauses and resumes a session for a server that is not root", async () => {
  const server = await startServer({ SPACE_WARM_POOL: "0" }, ["unshare", "--map-user=1000", "--map-group=1000"]);
  onTestFinished(() => server.stop());
  const { name, placement } = await server.client.sessions.create({});
  expect(placement).toMatchObject({ engine: "gvisor", isolation: "UserKernel" });
  expect(server.log()).toContain("no cgroups");

  const session = server.client.session(name);
  await session.exec({ command: "echo kept > file" });
  await server.client.sessions.pause(name);
  await server.client.sessions.resume(name);
  expect(await session.exec({ command: "cat file" })).toMatchObject({ stdout: "kept\n" });
});
