import { pino } from "pino";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { WarmPool } from "../../../src/node/pool/warm-pool.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { vmmsOf } from "../../support/host-processes.ts";
import { openLocalNode } from "../../support/local-node.ts";

const node = await openLocalNode();
afterAll(() => node.close());

async function poolOf(count: number) {
  const pool = new WarmPool(node.vms, systemClock, pino({ level: "silent" }));
  onTestFinished(() => pool.close());
  pool.setTargets([{ ...node.flavour, count }]);
  await expect.poll(() => pool.size).toBe(count);
  return pool;
}

it("gives each claim a VM of its own, restores more when it runs dry, and fills up again", async () => {
  const pool = await poolOf(2);
  const claims = await Promise.all([1, 2, 3, 4].map(() => pool.claim(node.flavour)));
  expect(claims.map(({ warm }) => warm)).toEqual([true, true, false, false]);
  expect(new Set(claims.map(({ vm }) => vm)).size).toBe(4);
  await Promise.all(claims.map(({ vm }) => vm.destroy()));

  await expect.poll(() => pool.size).toBe(2);
  expect(vmmsOf(process.pid)).toHaveLength(2);
  await pool.close();
  expect(vmmsOf(process.pid)).toEqual([]);
});

it("replaces a warm VM that dies", async () => {
  const pool = await poolOf(1);
  const [first] = vmmsOf(process.pid);
  process.kill(first.pid, "SIGKILL");
  await expect.poll(() => vmmsOf(process.pid).some(({ pid }) => pid !== first.pid) && pool.size).toBe(1);
  const { vm } = await pool.claim(node.flavour);
  onTestFinished(() => vm.destroy());
  await expect(vm.daemon.ping({}, vm.call)).resolves.toEqual({});
});
