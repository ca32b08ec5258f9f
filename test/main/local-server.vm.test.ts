import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { cp, readFile, stat, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { apiVersion } from "../../src/resources/kind.ts";
import { cliWith } from "../support/cli.ts";
import { scratchFolder } from "../support/scratch.ts";
import { packageRoot, startServer } from "../support/server.ts";

const quiet = { code: 0, stderr: "" };

/** A home too deep for a socket's path, whose background server is stopped when the test ends. */
async function localHome(env: NodeJS.ProcessEnv = {}) {
  const home = join(await scratchFolder(), "deep".repeat(30));
  const settings = { SPACE_HOME: home, SPACE_WARM_POOL: "0", ...env };
  const space = cliWith(settings);
  onTestFinished(async () => void (await space.run("stop")));
  const logged = async (message: string) =>
    (await readFile(join(home, "server.log"), "utf8"))
      .split("\n")
      .filter((line) => line.includes(`"msg":"${message}"`))
      .map((line) => JSON.parse(line));
  return { home, settings, space, starts: () => logged("SPACE is ready"), departures: () => logged("Shutting down") };
}

test("commands that race start one server, whose files are private, and stop ends it", async () => {
  const { home, space, starts } = await localHome();
  for (const outcome of await Promise.all([1, 2, 3].map(() => space.run("ls", "--json")))) {
    expect(outcome).toMatchObject(quiet);
  }
  expect(await starts()).toHaveLength(1);
  expect((await stat(home)).mode & 0o777).toBe(0o700);
  expect((await stat(join(home, "api-key"))).mode & 0o777).toBe(0o600);

  expect((await space.run("stop")).stderr).toContain("Stopped");
  expect(await space.run("stop")).toMatchObject({ code: 0, stderr: expect.stringContaining("not running") });
});

test("after a crash, whoever took the server's port hears nothing, and the next command starts anew", async () => {
  const { settings, space, starts } = await localHome();
  await space.run("ls");
  const [{ pid, url }] = await starts();
  expect(await cliWith({ ...settings, SPACE_URL: url }).run("ls", "--json")).toMatchObject(quiet);
  process.kill(pid, "SIGKILL");
  await expect.poll(() => fetch(url).catch(() => "refused")).toBe("refused");

  let heard = 0;
  const stranger = createServer((_, response) => response.end(String(++heard)));
  await once(stranger.listen(Number(new URL(url).port), "127.0.0.1"), "listening");
  onTestFinished(() => void stranger.close());
  expect((await cliWith({ ...settings, SPACE_URL: url }).run("ls")).stderr).toContain("Set SPACE_API_KEY");
  expect(await space.run("ls", "--json")).toMatchObject(quiet);
  expect(heard).toBe(0);
  expect(await starts()).toHaveLength(2);
});

test("the server stays for a live sandbox, and leaves once it is idle", async () => {
  const { space, starts, departures } = await localHome({ SPACE_IDLE_SECONDS: "1" });
  const createdAtMs = Date.parse(JSON.parse((await space.run("create", "box", "--json")).stdout).createdAt);
  // Shortened only now, since the start may have included a boot.
  const ttlSeconds = Math.ceil((Date.now() - createdAtMs) / 1000) + 4;
  const manifest = { apiVersion, kind: "Sandbox", metadata: { name: "box" }, spec: { ttlSeconds } };
  expect(await space.feed(JSON.stringify(manifest), "apply", "-f", "-")).toMatchObject(quiet);

  await expect.poll(departures).toMatchObject([{ reason: "idle" }]);
  expect((await departures())[0].time).toBeGreaterThan(createdAtMs + ttlSeconds * 1000);
  // It may still be leaving.
  expect(await space.run("ls", "--json")).toMatchObject(quiet);
  expect(await starts()).toHaveLength(2);
});

test("an idle server of another build is replaced", async () => {
  const { space, starts } = await localHome();
  const other = await scratchFolder();
  for (const part of ["bin", "dist", "src", "package.json"]) {
    await cp(join(packageRoot, part), join(other, part), { recursive: true });
  }
  await symlink(join(packageRoot, "node_modules"), join(other, "node_modules"));
  await writeFile(join(other, "dist/build.json"), JSON.stringify({ id: "older" }));
  execFileSync(process.execPath, [join(other, "bin/space"), "ls", "--json"], { env: space.env });

  expect(await space.run("ls", "--json")).toMatchObject(quiet);
  expect((await starts()).map(({ build }) => build === "older")).toEqual([true, false]);
});

test("a foreground server takes over from an idle one, serves commands, admits no second, and ends cleanly", async () => {
  const { home, settings, space, starts } = await localHome();
  await space.run("ls");
  const server = await startServer(settings);
  onTestFinished(async () => void (await server.stop()));

  expect(await space.run("ls", "--json")).toMatchObject(quiet);
  expect(await starts()).toHaveLength(1);
  const second = await space.run("serve", "--listen", "0");
  expect(second).toMatchObject({ code: 125, stderr: expect.stringContaining(`already running at ${server.url}`) });
  expect(await server.stop("SIGINT")).toBe(0);
  expect(existsSync(join(home, "control.sock"))).toBe(false);
});

test("a server that cannot start says why", async () => {
  const { home, space } = await localHome({ SPACE_STORE: "kubernetes", KUBECONFIG: "/no/such/kubeconfig" });
  const { code, stderr } = await space.run("ls");
  expect(code).toBe(125);
  expect(stderr).toMatch(/could not start.*\/no\/such\/kubeconfig.*server\.log/);

  await writeFile(join(home, "layout-version"), "2\n");
  expect((await space.run("ls")).stderr).toContain("newer release");
});

test("doctor reports without starting anything", async () => {
  const { home, space } = await localHome();
  const { code, stdout } = await space.run("doctor", "--json");
  expect(code).toBe(0);
  expect(JSON.parse(stdout).items).toContainEqual(
    expect.objectContaining({ topic: "Local server", detail: expect.stringContaining("Not running") }),
  );
  expect(existsSync(join(home, "server.log"))).toBe(false);
});
