import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { Identity } from "../protocol/guest.ts";
import type { Env } from "../resources/command.ts";
import { bytesToPath, pathToBytes } from "../resources/file-name.ts";
import { findAccount, type Account } from "./accounts.ts";
import { trustVariables } from "./network/trust.ts";

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** What applies to a command or a file where the call says nothing. */
export class Defaults {
  identity: Identity = { hostname: "localhost", env: {}, user: "root" };
  placeholders: Env = {};

  account(user: string | undefined): Account {
    return findAccount(user ?? this.identity.user);
  }

  /** An absolute path with no `.` or `..` in it. */
  resolve(path: string): string {
    const whole = path.startsWith("/") ? path : `${this.workdir(() => this.account(undefined))}/${path}`;
    // After a symbolic link, `..` leads to the parent of its target, which only the kernel knows.
    const [, upward, rest = ""] = /^(.*\/\.\.)(?:\/(.*))?$/s.exec(whole) ?? [];
    return upward
      ? resolve(bytesToPath(realpathSync.native(pathToBytes(upward), "buffer")), `./${rest}`)
      : resolve(whole);
  }

  /** Where a command starts. The kernel resolves it, and its failure is the command's. */
  cwd(path: string | undefined, account: Account): string {
    return path?.startsWith("/") ? path : `${this.workdir(() => account)}${path === undefined ? "" : `/${path}`}`;
  }

  env({ name, home }: Account): Env {
    const PATH = `${systemPath}:${home === "/" ? "" : home}/.local/bin`;
    const login = { PATH, HOME: home, USER: name, LOGNAME: name, LANG: "C.UTF-8" };
    return { ...login, ...trustVariables, ...this.identity.env, ...this.placeholders };
  }

  /** The account is looked up only if its home is needed. */
  private workdir(account: () => Account): string {
    if (this.identity.workdir) return this.identity.workdir;
    const { home } = account();
    return existsSync(home) ? home : "/";
  }
}
