import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { kubectl, nodeNamed } from "./support/cluster.ts";
import { nodeNames } from "./support/layout.ts";
import { connectApi, readyPods, values, type Api } from "./support/release.ts";
import {
  countVms,
  deleteSandboxes,
  listSandboxes,
  placingOn,
  readSandbox,
  sandboxes,
  setCordon,
  waitForWarmNodes,
} from "./support/sandboxes.ts";

/** The tests trouble the second node, since they reach the API by way of the first. */
const [bystander, node] = nodeNames;

let api: Api;

beforeAll(async () => {
  api = await connectApi();
});
afterEach(() => deleteSandboxes());
afterAll(() => api?.close());

const createOn = (node: string, names: string[]) =>
  placingOn(node, () => Promise.all(names.map((name) => api.client.sandboxes.create({ name }))));

const agentPod = async () => (await readyPods("node")).find((pod) => pod.node === node);

/** Each VM has one process and one folder, so any more of either is a leftover. */
function expectVms(inUse: number) {
  const all = inUse + values.node.warmPool;
  return expect.poll(() => countVms(node)).toEqual({ processes: all, workspaces: all });
}

/** What a command prints, or the code that it fails with. */
function shell(name: string, command: string): Promise<string> {
  return api.client
    .sandbox(name)
    .exec({ command })
    .then(
      ({ stdout }) => stdout,
      (error) => error.code,
    );
}

test("an agent that is killed adopts the VMs that are still wanted, and reaps the rest", async () => {
  const [kept, deleted] = [
    ["kept-1", "kept-2"],
    ["deleted-1", "deleted-2"],
  ];
  await createOn(node, [...kept, ...deleted]);
  const cats = await Promise.all(
    kept.map((name) => api.client.sandbox(name).processes.start({ command: ["cat"], stdin: true })),
  );
  await expectVms(4);
  const { agent, supervisor } = (await agentPod())!.containers;

  // It is stopped first, so that it cannot see the deletes before it dies.
  await nodeNamed(node).killContainer(agent.id, "SIGSTOP");
  await kubectl(["delete", sandboxes, ...deleted, "--wait=false"]);
  await nodeNamed(node).killContainer(agent.id);

  await expect.poll(agentPod).toMatchObject({ containers: { agent: { restarts: agent.restarts + 1 }, supervisor } });
  await expect
    .poll(listSandboxes)
    .toMatchObject(kept.map((name) => ({ metadata: { name }, status: { phase: "Running" } })));
  await expectVms(2);
  for (const [index, name] of kept.entries()) {
    const { id, pid } = cats[index];
    const { processes } = api.client.sandbox(name);
    await expect.poll(() => shell(name, `cat /proc/${pid}/comm`)).toBe("cat\n");
    await processes.writeStdin(id, Buffer.from("alive"), { close: true });
    expect(await processes.wait(id)).toMatchObject({ pid, stdoutBytes: 5, exit: { exitCode: 0 } });
  }

  await deleteSandboxes();
  await expectVms(0);
});

test("a cordoned node keeps its sandboxes and takes no more, and a drain waits for them", async () => {
  await createOn(node, ["staying"]);
  onTestFinished(() => setCordon(node, false));
  await setCordon(node, true);
  for (const name of ["new-1", "new-2"]) {
    expect(await api.client.sandboxes.create({ name })).toMatchObject({ placement: { node: bystander } });
  }

  const drain = (timeout: string) =>
    kubectl(["drain", node, "--ignore-daemonsets", "--delete-emptydir-data", `--timeout=${timeout}`]);
  await expect(drain("15s")).rejects.toThrow(/drain-guard.*disruption budget/);
  await expect.poll(() => shell("staying", "echo here")).toBe("here\n");

  const drained = drain("3m");
  await deleteSandboxes("staying");
  expect(await drained).toContain(`node/${node} drained`);
  await expect.poll(() => shell("new-1", "echo here")).toBe("here\n");
});

test("a dead node's sandbox fails with a reason and can be deleted, and the node returns clean", async () => {
  await createOn(node, ["stranded", "forgotten"]);
  onTestFinished(async () => {
    if (nodeNamed(node).pid === undefined) await nodeNamed(node).start();
  });
  await nodeNamed(node).kill();

  await expect
    .poll(async () => (await readSandbox("stranded")).status)
    .toMatchObject({ phase: "Failed", reason: "NodeLost", message: expect.stringContaining(node) });
  await expect.poll(() => shell("stranded", "true")).toMatch(/^(sandbox_lost|not_running)$/);
  await deleteSandboxes("stranded");
  expect(await api.client.sandboxes.create({ name: "next" })).toMatchObject({ placement: { node: bystander } });

  await nodeNamed(node).start();
  await waitForWarmNodes();
  await expectVms(0);
  expect((await readSandbox("forgotten")).status).toMatchObject({ phase: "Failed", reason: "NodeLost" });
  await createOn(node, ["after"]);
  expect(await shell("after", "echo back")).toBe("back\n");
});
