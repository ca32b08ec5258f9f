import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Identity } from "../protocol/guest.ts";
import type { Env } from "../resources/command.ts";
import { findAccount, type Account } from "./accounts.ts";

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** What applies to a command or a file where the call says nothing. */
export class Defaults {
  identity: Identity = { hostname: "localhost", env: {}, user: "root" };

  account(user: string | undefined): Account {
    return findAccount(user ?? this.identity.user);
  }

  /** An absolute path. The account is looked up only if the path needs its home. */
  resolve(path: string, account = () => this.account(undefined)): string {
    if (path.startsWith("/")) return resolve(path);
    if (this.identity.workdir) return resolve(this.identity.workdir, path);
    const { home } = account();
    return resolve(existsSync(home) ? home : "/", path);
  }

  env({ name, home }: Account): Env {
    const PATH = `${systemPath}:${home === "/" ? "" : home}/.local/bin`;
    return { PATH, HOME: home, USER: name, LOGNAME: name, LANG: "C.UTF-8", ...this.identity.env };
  }
}
