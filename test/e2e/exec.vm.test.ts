import { describe, expect, test } from "vitest";
import { MiB, scaled } from "../support/scale.ts";
import { startSharedSandbox } from "../support/shared-sandbox.ts";

const { client, box, sh, count, serverPeakBytes } = await startSharedSandbox({ env: { FROM_SANDBOX: "yes" } });

describe("a command's end", () => {
  test("does not wait for a child that holds its pipes, and the child lives on", async () => {
    expect(await box.exec({ command: "sleep 300 & echo hi" })).toMatchObject({ exitCode: 0, stdout: "hi\n" });
    await expect.poll(() => count("sleep 300")).toBe(1);
  });

  test("leaves a child free to go on writing to those pipes", async () => {
    await sh("mkfifo go; (read < go; head -c 1000000 /dev/zero && touch wrote) &");
    await sh("echo > go");
    await expect.poll(() => sh("ls")).toContain("wrote");
  });

  test.each([
    ["exit 255", { exitCode: 255, signal: null }],
    ["exit 143", { exitCode: 143, signal: null }],
    ["kill -TERM $$", { exitCode: 143, signal: "SIGTERM" }],
    ["kill -KILL $$", { exitCode: 137, signal: "SIGKILL", timedOut: false, outOfMemory: false }],
    ["no-such-tool", { exitCode: 127, stderr: expect.stringContaining("no-such-tool: command not found") }],
    [["no-such-tool"], { exitCode: 127, stderr: expect.stringContaining("no-such-tool") }],
    [["/etc/passwd"], { exitCode: 126, stderr: expect.stringContaining("Permission denied") }],
    ["yes | head -1; exit ${PIPESTATUS[0]}", { exitCode: 141, stdout: "y\n", stderr: "" }],
  ])("is reported faithfully for %j", async (command, result) => {
    expect(await box.exec({ command })).toMatchObject(result);
  });
});

describe("output", () => {
  test("is decoded whole, when a character comes in two writes", async () => {
    expect(await sh(String.raw`printf '\303'; sleep 0.2; printf '\261'`)).toBe("ñ");
  });

  test("that is not text is exact in base64, and no error in UTF-8", async () => {
    const command = String.raw`printf '\377\000\376'; printf '\r\n' >&2`;
    expect(await box.exec({ command, encoding: "base64" })).toMatchObject({ stdout: "/wD+", stderr: "DQo=" });
    expect(await box.exec({ command })).toMatchObject({ stdout: "\ufffd\0\ufffd", stdoutBytes: 3, truncated: false });
  });

  test("can be written through /dev/stdout and /dev/stderr by a user who is not root", async () => {
    const result = await box.exec({ command: "cat /dev/stdin > /dev/stdout; echo err > /dev/stderr", stdin: "in" });
    expect(result).toMatchObject({ exitCode: 0, stdout: "in", stderr: "err\n" });
  });

  test("that is too large keeps its head and tail, and says how large it was", async () => {
    const size = scaled({ full: 200_000_000, quick: 8_000_000 });
    const before = await serverPeakBytes();
    const { stdout, ...rest } = await box.exec({
      command: `echo TOP; head -c ${size} /dev/zero; echo END; echo e >&2`,
    });
    expect(rest).toMatchObject({ exitCode: 0, truncated: true, stdoutBytes: size + 8, stderr: "e\n" });
    expect([stdout.length, stdout.slice(0, 4), stdout.slice(-4)]).toEqual([MiB, "TOP\n", "END\n"]);
    expect((await serverPeakBytes()) - before).toBeLessThan(100 * MiB);
  });
});

describe("stdin", () => {
  test("is empty unless given", async () => {
    expect(await box.exec({ command: "cat" })).toMatchObject({ exitCode: 0, stdout: "" });
  });

  test("is delivered and closed, as text or as bytes", async () => {
    expect((await box.exec({ command: "wc -c", stdin: "x".repeat(5 * MiB) })).stdout).toBe("5242880\n");
    expect((await box.exec({ command: "cat", stdin: "/wD+", encoding: "base64" })).stdout).toBe("/wD+");
    await expect(box.exec({ command: "cat", stdin: "?", encoding: "base64" })).rejects.toThrow("stdin");
  });

  test("need not be read", async () => {
    expect((await box.exec({ command: "exit 4", stdin: "x".repeat(MiB) })).exitCode).toBe(4);
  });
});

describe("commands", () => {
  test("share no shell, so none can wedge or alter another", async () => {
    await box.processes.start({ command: "sleep 999" });
    expect((await box.exec({ command: "cd /tmp; export LEFT=over; set -e; false; echo on" })).exitCode).toBe(1);
    expect(await sh("cat <<END\nlast\nEND")).toBe("last\n");
    expect(await sh('false; echo "$PWD [$LEFT]"')).toBe("/home/user []\n");
  });

  test("that run at once each get their own output", async () => {
    const numbers = Array.from({ length: scaled({ full: 200, quick: 20 }) }, (_, index) => `${index}\n`);
    expect(await Promise.all(numbers.map((line) => sh(`echo ${line}`)))).toEqual(numbers);
  });

  test("given as an array pass through no shell", async () => {
    expect((await box.exec({ command: ["printf", "%s|", "$HOME", "a b", "", "*"] })).stdout).toBe("$HOME|a b||*|");
  });
});

describe("a command's surroundings", () => {
  test("come from the call, over the sandbox's", async () => {
    const command = "echo $(id -un) $HOME $PWD $FROM_SANDBOX";
    expect(await sh(command)).toBe("user /home/user /home/user yes\n");
    const { stdout } = await box.exec({ command, user: "root", cwd: "/tmp", env: { FROM_SANDBOX: "no" } });
    expect(stdout).toBe("root /root /tmp no\n");
    expect(await sh("sudo id -un")).toBe("root\n");
  });

  test("come from the template, supplementary groups included", async () => {
    await client.templates.create({ name: "app", user: "app", workdir: "/srv", env: { A: "1" } });
    const { name } = await client.sandboxes.create({ template: "app" });
    const app = client.sandbox(name);
    await app.exec({ command: "groupadd data && useradd --groups data app", user: "root" });
    expect((await app.exec({ command: "id -un; id -Gn; pwd; echo $A" })).stdout).toBe("app\napp data\n/srv\n1\n");
    await client.sandboxes.delete(name);
  });

  test.each([
    [{ cwd: "/nope" }, "invalid_cwd"],
    [{ cwd: "/etc/passwd" }, "invalid_cwd"],
    [{ cwd: "/root" }, "invalid_cwd"],
    [{ user: "nobody-at-all" }, "unknown_user"],
  ])("that cannot be had, as with %j, give an error and run nothing", async (options, code) => {
    await expect(box.exec({ command: "true; touch /tmp/ran", ...options })).rejects.toMatchObject({ code });
    await expect(box.files.stat("/tmp/ran")).rejects.toMatchObject({ code: "file_not_found" });
  });
});

describe("all that a command started is killed, however it detached,", () => {
  const detach = (sleep: string) => `setsid ${sleep} & (nohup setsid ${sleep} &); trap '' TERM; echo began; ${sleep}`;

  test("at its timeout, and what it wrote is kept", async () => {
    const result = await box.exec({ command: detach("sleep 701"), timeoutSeconds: 3 });
    expect(result).toMatchObject({ timedOut: true, exitCode: 137, signal: "SIGKILL", stdout: "began\n" });
    await expect.poll(() => count("sleep 701")).toBe(0);
  });

  test("when its caller hangs up, and later commands are unharmed", async () => {
    const caller = new AbortController();
    const result = box.exec({ command: detach("sleep 702") }, { signal: caller.signal });
    await expect.poll(() => count("sleep 702")).toBe(3);
    caller.abort();
    await expect(result).rejects.toThrow();
    await expect.poll(() => count("sleep 702")).toBe(0);
    for (let round = 0; round < 6; round++) expect(await sh("echo ok")).toBe("ok\n");
  });
});
