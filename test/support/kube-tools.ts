import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { errnoOf } from "../../src/resources/errors.ts";

const kubernetes = "1.34.3";
const etcd = "3.4.16";
const packages = [`kubernetes-server=${kubernetes}`, `kubernetes-client=${kubernetes}`, `etcd=${etcd}`];

/** The folder that holds etcd, kubectl and the Kubernetes servers. The first call installs them. */
export async function installKubeTools(): Promise<string> {
  const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
  const prefix = join(cache, "space-test-tools", `kubernetes-${kubernetes}-etcd-${etcd}`);
  const complete = join(prefix, ".complete");
  if (existsSync(complete)) return join(prefix, "bin");

  await rm(prefix, { recursive: true, force: true });
  await mkdir(dirname(prefix), { recursive: true });
  try {
    await promisify(execFile)("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...packages]);
  } catch (cause) {
    const problem =
      errnoOf(cause) === "ENOENT" ? "micromamba is not on PATH. Install it" : "micromamba failed. Mend that";
    throw new Error(`These tests need ${packages.join(", ")} from conda-forge, but ${problem}, then run them again.`, {
      cause,
    });
  }
  await writeFile(complete, "");
  return join(prefix, "bin");
}
