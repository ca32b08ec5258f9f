import { randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { release } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { cliOf, cliWith, type Cli } from "../../support/cli.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { startServer, type TestServer } from "../../support/server.ts";

let server: TestServer;
let space: Cli;
const sandboxes = () => server.client.sandboxes.list();

beforeAll(async () => {
  server = await startServer({ SPACE_WARM_POOL: "1" });
  space = cliOf(server);
});
afterAll(() => server.stop());
afterEach(() => expect.poll(sandboxes).toEqual([]));

async function startSleeper() {
  const running = space.start("run", "--", "sh", "-c", "echo up; sleep 999");
  await expect.poll(running.stdout).toBe("up\n");
  return running;
}

test("a command runs on a kernel of its own, with its streams kept apart and its exit code passed on", async () => {
  const outcome = await space.run("run", "-e", "A=b=c", "sh", "-c", 'uname -r; printf %s "$A" >&2; exit 7');
  expect(outcome).toMatchObject({ code: 7, stdout: expect.stringMatching(/^\d+\.\d+.*\n$/), stderr: "b=c" });
  expect(outcome.stdout.trim()).not.toBe(release());
  expect(await sandboxes()).toEqual([]);
});

test("piped bytes go in and come out exactly", async () => {
  const input = randomBytes(2 * 2 ** 20);
  const { code, stdoutBytes } = await space.feed(input, "run", "--", "cat");
  expect(code).toBe(0);
  expect(stdoutBytes.equals(input)).toBe(true);
});

test("--copy brings in a folder's contents, and a file to a folder of choice", async () => {
  const folder = await scratchFolder();
  await writeFile(join(folder, "job"), "#!/bin/sh\nstat -c %U job /tmp/in/job\n", { mode: 0o755 });
  const outcome = await space.run("run", "--copy", folder, "--copy", `${folder}/job:/tmp/in`, "--", "./job");
  expect(outcome).toMatchObject({ code: 0, stdout: "user\nuser\n", stderr: "" });
});

test("a reader that goes away ends the run quietly", async () => {
  const { child, done } = space.start("run", "--", "yes");
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await done).toMatchObject({ code: 141, stderr: "" });
  expect(await sandboxes()).toEqual([]);
});

test.each([
  ["SIGINT", 130],
  ["SIGHUP", 129],
] as const)("%s deletes the sandbox before the CLI exits with %i", async (signal, code) => {
  const { child, done } = await startSleeper();
  child.kill(signal);
  expect(await done).toMatchObject({ code, stderr: "" });
  expect(await sandboxes()).toEqual([]);
});

test("SIGTERM in the middle of the create leaves nothing", async () => {
  const { child, done } = space.start("run", "--", "sleep", "999");
  await expect.poll(sandboxes, { interval: 1 }).toHaveLength(1);
  child.kill("SIGTERM");
  expect((await done).code).toBe(143);
});

test("the sandbox lives on a short lease, which a CLI that is killed outright stops renewing", async () => {
  const { child, done } = await startSleeper();
  await expect.poll(async () => (await sandboxes())[0]?.ttlSeconds).toBeGreaterThan(30);
  child.kill("SIGKILL");
  await done;
  const [orphan] = await sandboxes();
  expect(Date.parse(orphan?.expiresAt ?? "") - Date.now()).toBeLessThan(35_000);
  if (!process.env.SPACE_TEST_FULL) await server.client.sandboxes.delete(orphan?.name ?? "");
});

test.each([
  [["--template", "nope"], "nope"],
  [["--memory", "100Ti"], "memory"],
  [["--memory", "512"], "512Mi"],
  [["--copy", "/no/such/folder"], "/no/such/folder"],
  [["--bogus"], "--bogus"],
])("%j fails with 125 and one line that names it", async (options, named) => {
  const { code, stdout, stderr } = await space.run("run", ...options, "--", "true");
  expect({ code, stdout }).toEqual({ code: 125, stdout: "" });
  expect(stderr).toMatch(/^space: .*\n$/);
  expect(stderr).toContain(named);
});

test("a wrong key is refused in one line", async () => {
  const outcome = await cliWith({ ...space.env, SPACE_API_KEY: "wrong" }).run("run", "--", "true");
  expect(outcome).toMatchObject({ code: 125, stderr: expect.stringMatching(/^space: .*key.*\n$/) });
});
