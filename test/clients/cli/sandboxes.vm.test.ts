import { spawn, execFileSync } from "node:child_process";
import { readFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { cliOf, observe, type Cli } from "../../support/cli.ts";
import { describeTree, plantAwkwardTree } from "../../support/file-tree.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { launcher, startServer, type TestServer } from "../../support/server.ts";

let server: TestServer;
let space: Cli;
const inBox = (command: string) => server.client.sandbox("box").exec({ command });
const succeeded = { code: 0, stderr: "" };

beforeAll(async () => {
  server = await startServer({ SPACE_WARM_POOL: "0" });
  space = cliOf(server);
  const created = await space.run("create", "box", "--label", "team=a", "--env", "A=1", "--ttl", "20m");
  expect(created).toMatchObject({ ...succeeded, stdout: "box\n" });
});
afterAll(() => server.stop());

test("ls shows sandboxes as a table or as JSON, by label", async () => {
  expect((await space.run("ls")).stdout).toMatch(/^NAME +PHASE .*\nbox +Running .* 512Mi .*\n$/);
  const { items } = JSON.parse((await space.run("ls", "--json", "-l", "team=a")).stdout);
  expect(items).toMatchObject([{ name: "box", ttlSeconds: 1200 }]);
  expect(JSON.parse((await space.run("ls", "--json", "-l", "team=b")).stdout)).toEqual({ items: [] });
});

describe("exec", () => {
  test("applies the user, folder and variables", async () => {
    const options = ["-u", "root", "-w", "/tmp", "-e", "B=2"];
    const outcome = await space.run("exec", "box", ...options, "--", "sh", "-c", "echo $(id -un) $PWD $A $B");
    expect(outcome).toMatchObject({ ...succeeded, stdout: "root /tmp 1 2\n" });
  });

  test("leaves the command its own options, even with no --", async () => {
    const outcome = await space.run("exec", "-w", "/tmp", "box", "-u", "root", "id", "-u");
    expect(outcome).toMatchObject({ ...succeeded, stdout: "0\n" });
  });

  test("tells a command's failures from the platform's", async () => {
    expect((await space.run("exec", "box", "--", "no-such-tool")).code).toBe(127);
    expect((await space.run("exec", "box", "--timeout", "0.2", "--", "sleep", "999")).code).toBe(124);
    expect(await space.run("exec", "nope", "--", "true")).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/nope/),
    });
  });

  test("ends with the command, though its input is open or unread", async () => {
    expect(await space.start("exec", "box", "--", "true").done).toMatchObject(succeeded);
    const script = "head -c 2; exec <&-; sleep 0.5";
    const outcome = await space.feed("y\n".repeat(2 ** 23), "exec", "box", "--", "sh", "-c", script);
    expect(outcome).toMatchObject({ ...succeeded, stdout: "y\n" });
  });

  test("passes Ctrl-C on, and kills a command that carries on regardless", async () => {
    const script = "trap 'touch /tmp/heard' INT; echo $$; while :; do sleep 1; done";
    const { child, stdout, done } = space.start("exec", "box", "--", "sh", "-c", script);
    await expect.poll(stdout).toMatch(/^\d+\n/);
    child.kill("SIGINT");
    expect((await done).code).toBe(130);
    await expect.poll(async () => (await inBox(`[ -e /tmp/heard ] && ! kill -0 ${stdout()}`)).exitCode).toBe(0);
  });
});

describe("shell", () => {
  test("is a terminal that follows the window's size and leaves Ctrl-C to the guest", async () => {
    const command = `tty; stty rows 30 cols 100; exec '${process.execPath}' '${launcher}' shell box`;
    const { child, stdout, done } = observe(spawn("script", ["-qec", command, "/dev/null"], { env: space.env }));
    await expect.poll(stdout).toContain("@box");
    child.stdin.write("stty size\r");
    await expect.poll(stdout).toContain("30 100");

    child.stdin.write(`sh -c 'trap "stty size" WINCH; echo wait$((1+1)); while :; do sleep 0.1; done'\r`);
    await expect.poll(stdout).toContain("wait2");
    execFileSync("stty", ["-F", /\/dev\/pts\/\d+/.exec(stdout())?.[0] ?? "", "cols", "120"]);
    await expect.poll(stdout).toContain("30 120");

    child.stdin.write("\x03");
    await expect.poll(stdout).toMatch(/\^C.*@box/s);
    child.stdin.write("exit 3\r");
    expect((await done).code).toBe(3);
  });

  test("runs a piped script", async () => {
    expect(await space.feed("hostname; exit 4", "shell", "box")).toMatchObject({ code: 4, stdout: "box\n" });
  });
});

describe("cp", () => {
  test("a tree comes back as it went in", async () => {
    const [source, target] = [await scratchFolder(), await scratchFolder()];
    plantAwkwardTree(source);
    expect(await space.run("cp", source, "box:tree")).toMatchObject(succeeded);
    expect((await inBox("tree/script.sh")).stdout).toBe("ran\n");
    expect(await space.run("cp", "box:tree", target)).toMatchObject(succeeded);
    expect(describeTree(join(target, "tree"))).toBe(describeTree(source));
  });

  test("one file or link can take a new name, or go into a folder", async () => {
    const folder = await scratchFolder();
    await inBox("echo hi > one; chmod 751 one; mkdir inbox; ln -s inbox link");
    expect(await space.run("cp", "box:one", join(folder, "renamed"))).toMatchObject(succeeded);
    expect(await readFile(join(folder, "renamed"), "utf8")).toBe("hi\n");
    expect(await space.run("cp", "box:link", folder)).toMatchObject(succeeded);
    expect(await readlink(join(folder, "link"))).toBe("inbox");
    expect(await space.run("cp", join(folder, "renamed"), "box:link")).toMatchObject(succeeded);
    expect((await inBox("stat -c '%a %U' inbox/renamed")).stdout).toBe("751 user\n");
  });

  test("a missing path, or a copy with no sandbox, is refused", async () => {
    const folder = await scratchFolder();
    expect(await space.run("cp", "box:absent", folder)).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/absent/),
    });
    expect(await space.run("cp", folder, folder)).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/NAME:PATH/),
    });
  });
});

test("apply creates, then changes nothing, then patches, and names the line of what cannot change", async () => {
  const manifests = (ttlSeconds: number, word: string) => `apiVersion: space.dev/v1alpha1
kind: Sandbox
metadata: {name: applied}
spec:
  template: greeter
  ttlSeconds: ${ttlSeconds}
  env: {WORD: ${word}}
---
apiVersion: space.dev/v1alpha1
kind: SandboxTemplate
metadata: {name: greeter}
spec: {env: {GREETING: hola}}
`;
  const apply = (text: string) => space.feed(text, "apply", "-f", "-");
  const said = (template: string, sandbox: string) =>
    `sandboxtemplate/greeter ${template}\nsandbox/applied ${sandbox}\n`;

  expect(await apply(manifests(600, "a"))).toMatchObject({ ...succeeded, stdout: said("created", "created") });
  expect((await space.run("exec", "applied", "printenv", "GREETING", "WORD")).stdout).toBe("hola\na\n");
  expect((await apply(manifests(600, "a"))).stdout).toBe(said("unchanged", "unchanged"));
  expect((await apply(manifests(900, "a"))).stdout).toBe(said("unchanged", "configured"));
  expect((await server.client.sandboxes.get("applied")).ttlSeconds).toBe(900);
  expect(await apply(manifests(900, "b"))).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/^space: stdin:7: spec\.env: /),
  });
});

test("rm deletes what it can, and reports what it cannot", async () => {
  await server.client.sandboxes.create({ name: "doomed" }, { wait: false });
  expect(await space.run("rm", "nope", "doomed")).toMatchObject({ code: 125, stderr: expect.stringMatching(/nope/) });
  expect(await server.client.sandboxes.find("doomed")).toBeUndefined();
  expect(await space.run("rm", "--force", "doomed")).toMatchObject(succeeded);
});
