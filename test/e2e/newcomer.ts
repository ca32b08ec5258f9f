import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { observe, type Running } from "../support/cli.ts";
import { testEnvironment } from "../support/server.ts";

export interface Newcomer {
  /** Holds `home`. The newcomer can read it, and the tests can write to it. */
  workspace: string;
  home: string;
  /** Runs a program in a process group of its own, as a shell would, with no input. */
  start(program: string, args: string[], cwd?: string): Running;
  remove(): void;
}

/** Somebody who is not root and has an empty home: a throw-away user under root, and otherwise the present one. */
export function createNewcomer(): Newcomer {
  const workspace = mkdtempSync(join(tmpdir(), "space-install-"));
  chmodSync(workspace, 0o755);
  const home = join(workspace, "home");
  const user = process.getuid?.() === 0 ? `space-test-${randomBytes(3).toString("hex")}` : undefined;
  if (user) execFileSync("useradd", ["--no-log-init", "--create-home", "--home-dir", home, user]);
  else mkdirSync(home);
  const idOf = (flag: string) => (user ? Number(execFileSync("id", [flag, user])) : undefined);
  const [uid, gid] = [idOf("-u"), idOf("-g")];

  const inherited = Object.entries(testEnvironment()).filter(
    ([name]) => !/^(npm_|XDG_|SPACE_CACHE|VITEST)/i.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    HOME: home,
    ...(user && { USER: user, LOGNAME: user }),
    // A user's PATH has no sbin, and none of the checkout's own tools.
    PATH: `${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`,
    npm_config_registry: execFileSync("npm", ["config", "get", "registry"], { encoding: "utf8" }).trim(),
    SPACE_WARM_POOL: "0",
  };

  return {
    workspace,
    home,
    start(program, args, cwd = home) {
      const running = observe(spawn(program, args, { cwd, env, uid, gid, detached: true }));
      running.child.stdin.end();
      return running;
    },
    remove() {
      if (user) execFileSync("userdel", ["--force", user], { stdio: "ignore" });
      execFileSync("chmod", ["-R", "u+rwX", workspace]);
      rmSync(workspace, { recursive: true });
    },
  };
}
