import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import type { SpaceClient } from "../../src/clients/sdk/client.ts";
import { hasCode } from "../../src/resources/errors.ts";
import { nodeNamed } from "./support/cluster.ts";
import { connectApi, inRelease, readyPods, release, type Pod } from "./support/release.ts";
import { deleteSandboxes, listSandboxes } from "./support/sandboxes.ts";

afterAll(() => deleteSandboxes());

/** Callers that make, use and delete sandboxes without pause. Any answer but the right one or `unavailable` is a fault. */
class Load {
  finished = 0;
  retriedCreates = 0;
  readonly faults: unknown[] = [];
  private isStopping = false;
  private readonly callers: Promise<void>[];

  constructor(private readonly replicas: SpaceClient[]) {
    this.callers = replicas.map(async (_, first) => {
      while (!this.isStopping) await this.job(first).catch((fault) => this.fail(fault));
    });
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.callers);
  }

  /** Until so many more jobs are done. */
  async advance(jobs: number): Promise<void> {
    const goal = this.finished + jobs;
    await expect.poll(() => this.finished >= goal || this.faults.length > 0).toBe(true);
    expect(this.faults).toEqual([]);
  }

  private fail(fault: unknown): void {
    this.faults.push(fault);
    this.isStopping = true;
  }

  private async job(first: number): Promise<void> {
    const job = randomUUID();
    const create = ({ sandboxes }: SpaceClient) =>
      sandboxes.create({ labels: { job }, env: { JOB: job } }, { idempotencyKey: job });
    const { name, uid, phase } = await this.call(first, create, () => this.retriedCreates++);
    expect(phase).toBe("Running");
    expect(await this.call(first + 1, create)).toMatchObject({ uid });
    expect(await this.call(first + 1, ({ sandboxes }) => sandboxes.list({ labels: { job } }))).toMatchObject([{ uid }]);

    const result = await this.call(first + 1, (client) => client.sandbox(name).exec({ command: "echo $JOB" }));
    expect(result).toMatchObject({ exitCode: 0, stdout: `${job}\n` });

    let isRepeat = false;
    const remove = ({ sandboxes }: SpaceClient) =>
      sandboxes
        .delete(name)
        .catch((error) => (isRepeat && hasCode(error, "not_found") ? undefined : Promise.reject(error)));
    await this.call(first, remove, () => (isRepeat = true));
    this.finished++;
  }

  /** Goes on to the next replica for as long as one is unavailable, as a load balancer would. */
  private async call<Reply>(first: number, request: (client: SpaceClient) => Promise<Reply>, onRetry?: () => void) {
    for (let tries = 0; ; tries++) {
      try {
        return await request(this.replicas[(first + tries) % this.replicas.length]);
      } catch (error) {
        if (!hasCode(error, "unavailable") || tries === 100) throw error;
        onRetry?.();
        await delay(100 * tries);
      }
    }
  }
}

const leader = () => inRelease("get", "lease", `${release.name}-controller`, "-o=jsonpath={.spec.holderIdentity}");
const kill = (pod: Pod) => nodeNamed(pod.node).killContainer(Object.values(pod.containers)[0].id);

test("no request is wrongly answered when the leading controller and an API pod are killed under load", async () => {
  const [apiPods, controllers, firstLeader] = await Promise.all([readyPods("api"), readyPods("controller"), leader()]);
  const replicas = await Promise.all(apiPods.map(connectApi));
  const load = new Load(replicas.map(({ client }) => client));
  onTestFinished(async () => {
    await load.stop();
    await Promise.all(replicas.map((replica) => replica.close()));
  });
  await load.advance(4);

  const leading = controllers.filter(({ name }) => firstLeader.startsWith(`${name}_`));
  expect(leading).toHaveLength(1);
  await kill(leading[0]);
  // With no leader, creates wait. So the replica dies having stored a sandbox, and before it has said so.
  const unplaced = async () => (await listSandboxes()).filter(({ status }) => !status.placement);
  await expect.poll(unplaced, { interval: 100 }).toHaveLength(replicas.length);
  await kill(apiPods[0]);

  await load.advance(8);
  await load.stop();
  expect(load.faults).toEqual([]);
  expect(load.retriedCreates).toBeGreaterThan(0);
  expect(await leader()).not.toBe(firstLeader);
  await expect.poll(listSandboxes, { message: "each sandbox was known to its caller, who deleted it" }).toEqual([]);
  for (const component of ["api", "controller"] as const) await expect.poll(() => readyPods(component)).toHaveLength(2);
});
