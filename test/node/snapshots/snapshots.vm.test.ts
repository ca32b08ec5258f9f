import { execFileSync, spawnSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { findMappedMemory } from "../../../src/node/engines/qemu/mapped-memory.ts";
import { mostUnansweredProbes, probeIntervalMs } from "../../../src/node/pool/vm.ts";
import { download } from "../../../src/node/snapshots/download.ts";
import { SpaceError } from "../../../src/resources/errors.ts";
import type { SnapshotNeeds } from "../../../src/resources/snapshot.ts";
import { gather } from "../../../src/storage/snapshots/ahead.ts";
import type { Snapshot } from "../../../src/storage/snapshots/repository.ts";
import { vmmsOf } from "../../support/host-processes.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { scaled } from "../../support/scale.ts";
import { openPod, sh, signal, tenant } from "./harness.ts";

const pod = await openPod();
afterAll(() => pod.close());

/** Adds to a file in memory, to one that is synced, and to one that is not. */
const write = (text: string) => `echo ${text} | tee -a /dev/shm/log synced unsynced > /dev/null; sync synced`;
const read = "cat /dev/shm/log synced unsynced";
const written = (...texts: string[]) => `${texts.join("\n")}\n`.repeat(3);

const failWrites = (method: string, _name: string, call: () => Promise<unknown>) =>
  method === "get" ? call() : Promise.reject(new SpaceError("unavailable", "The double is down."));

function withNeeds(snapshot: Snapshot, needs: Partial<SnapshotNeeds>): Snapshot {
  return { ...snapshot, info: { ...snapshot.info, needs: { ...snapshot.info.needs, ...needs } } };
}

/** Compares what the repository holds with the memory and the disk of the only VM, which must be frozen. */
async function expectStoredExactly(snapshot: Snapshot) {
  const { supervisor, workspaces } = pod.node;
  const files = await supervisor.shelveEmpty();
  await download(pod.repository, snapshot, files.directory, signal);
  const { pid, address } = findMappedMemory(vmmsOf(process.pid)[0].pid) as { pid: number; address: string };
  const [workspace] = await readdir(workspaces.root);
  const range = [`--ignore-initial=0x${address}:0`, `--bytes=${snapshot.fileBytes.memory}`];
  execFileSync("cmp", [...range, `/proc/${pid}/mem`, join(files.directory, "memory")]);
  execFileSync("cmp", [join(workspaces.root, workspace, "disk"), join(files.directory, "disk")]);
  await supervisor.unshelve(files);
}

it("stores a chain of snapshots bit for bit, past a failed upload and an agent's death", async () => {
  const first = await pod.startAgent();
  const running = await first.begin();
  await sh(running.vm, write("1"));
  const { images } = (await running.record()).info.needs;
  // As if the first commit had taken longer than two collections.
  await rm(join(pod.node.home, "blobs/images", images.initramfs), { recursive: true });
  const idle = await running.record();
  expect(await gather(pod.repository.images.read(images.initramfs))).not.toEqual([]);
  expect(idle.info.storedBytes).toBeLessThan(2 ** 20);
  expect(first.logs.at(-1)).toMatchObject({
    msg: "snapshot stored",
    stallMs: expect.any(Number),
    storedBytes: idle.info.storedBytes,
  });

  await sh(running.vm, write("2"));
  pod.tap.intercept = failWrites;
  await expect(running.record()).rejects.toMatchObject({ code: "unavailable" });
  await expect(running.record("Pause")).rejects.toMatchObject({ code: "unavailable" });
  pod.tap.intercept = undefined;
  first.kill();

  const adopted = (await pod.startAgent()).adopt(running.vm.machine.id, running.session, 1);
  expect(await sh(adopted.vm, read)).toBe(written("1", "2"));
  await adopted.record();
  pod.ensure.mockClear();
  const last = await adopted.record("Pause");
  await expectStoredExactly(last);
  expect(pod.ensure).not.toHaveBeenCalled();
  await adopted.end();

  const { vm } = await (await pod.startAgent()).resume(last, 2);
  expect(await sh(vm, read)).toBe(written("1", "2"));
});

it("forks and resumes from the files that it has, and keeps each VM's apart", async () => {
  const agent = await pod.startAgent();
  const origin = await agent.begin();
  await sh(origin.vm, write("common"));
  const live = await origin.record("Fork");
  const branches = await Promise.all([pod.fork(live), pod.fork(live)]);
  const before = await pod.shelved();
  const [left, right] = await Promise.all(branches.map((branch) => agent.resume(branch, 1)));
  expect(await pod.shelved()).toEqual(before);

  await Promise.all([sh(origin.vm, write("origin")), sh(left.vm, write("left"))]);
  const [, paused] = await Promise.all([origin.record(), left.record("Pause")]);
  await left.end();
  pod.tap.intercept = (method, name, call) => (name.includes("packs/") ? failWrites("put", name, call) : call());
  const resumed = await agent.resume(paused, 2);
  expect(await sh(resumed.vm, read)).toBe(written("common", "left"));
  expect(await sh(right.vm, read)).toBe(written("common"));

  await Promise.all([origin.end(), resumed.end()]);
  await agent.snapshots.evict((each) => each !== tenant);
  expect(await pod.shelved()).toHaveLength(3);
  await agent.snapshots.evict((each) => each === tenant);
  expect(await pod.shelved()).toHaveLength(1);
  await right.end();
  expect(await pod.shelved()).toEqual([]);
});

it("keeps a frozen guest through any number of probes, and goes on from it after a thaw", async () => {
  const clock = new ManualClock();
  const { vm, record, recorder } = await (await pod.startAgent(clock)).begin();
  vm.monitor();
  await record("Pause");
  const waiting = sh(vm, write("late"));
  for (let probes = 0; probes < mostUnansweredProbes * 2; probes++) clock.advance(probeIntervalMs);
  expect((await record("Pause")).info.storedBytes).toBeLessThan(4096);
  expect(await Promise.race([waiting, "unanswered"])).toBe("unanswered");

  await recorder.thaw();
  await waiting;
  expect(await sh(vm, read)).toBe(written("late"));
});

it("refuses a snapshot that is damaged or of another format, and keeps nothing of it", async () => {
  const running = await (await pod.startAgent()).begin();
  const snapshot = await running.record("Pause");
  await running.end();

  const agent = await pod.startAgent();
  await expect(agent.resume(withNeeds(snapshot, { format: "qemu-0" }), 2)).rejects.toMatchObject({
    code: "snapshot_incompatible",
    message: expect.stringContaining("diskOnly"),
  });
  pod.tap.intercept = async (_method, name, call) => {
    const bytes = (await call()) as Buffer;
    if (name.includes("packs/")) bytes[bytes.length >> 1] ^= 1;
    return bytes;
  };
  await expect(agent.resume(snapshot, 2)).rejects.toMatchObject({ code: "snapshot_corrupt" });
  expect([await pod.shelved(), vmmsOf(process.pid)]).toEqual([[], []]);
});

it("fetches an image that the node lacks, and records the guest on it", async () => {
  const agent = await pod.startAgent();
  const origin = await agent.begin();
  const snapshot = await origin.record("Pause");
  await origin.end();

  // A restored guest never reads its initramfs again, so any bytes can stand for an older release's.
  const older = randomBytes(300_000);
  const initramfs = createHash("sha256").update(older).digest("hex");
  onTestFinished(() => rm(pod.node.artifacts.locate({ name: "image", inputs: [initramfs] }), { recursive: true }));
  await pod.repository.images.ensure(initramfs, () => Readable.from([older]));
  const images = { ...snapshot.info.needs.images, initramfs };
  const resumed = await agent.resume(withNeeds(snapshot, { images }), 2);
  expect((await resumed.record()).info.needs.images).toEqual(images);
});

it("says that the node's disk is full, runs on, and records once there is room", async ({ skip }) => {
  const shelf = join(pod.node.home, "shelf");
  const agent = await pod.startAgent();
  skip(spawnSync("mount", ["-t", "tmpfs", "-o", "size=64k", "full", shelf]).status !== 0, "It cannot mount here.");
  onTestFinished(() => void execFileSync("umount", ["--lazy", shelf]));
  const { vm, record } = await agent.begin();
  await expect(record()).rejects.toMatchObject({ code: "storage_full" });
  await sh(vm, write("kept"));

  execFileSync("mount", ["-o", "remount,size=2g", shelf]);
  const resumed = await agent.resume(await record("Pause"), 2);
  expect(await sh(resumed.vm, read)).toBe(written("kept"));
});

// A boot takes ten seconds or more.
it.runIf(scaled({ full: 1, quick: 0 }))(
  "boots a disk-only snapshot afresh, and records the new guest whole",
  async () => {
    const agent = await pod.startAgent();
    const origin = await agent.begin();
    await sh(origin.vm, write("before"));
    const diskOnly = await pod.fork(await origin.record("Pause"), true);
    await origin.end();

    const booted = await agent.resume(withNeeds(diskOnly, { format: "qemu-0" }), 1);
    expect(await sh(booted.vm, "cat synced; ls /dev/shm")).toBe("before\n");
    await booted.record();
    await sh(booted.vm, "echo after > /dev/shm/log");
    const paused = await booted.record("Pause");
    await booted.end();

    const { vm } = await (await pod.startAgent()).resume(paused, 2);
    expect(await sh(vm, "cat synced /dev/shm/log")).toBe("before\nafter\n");
  },
);
