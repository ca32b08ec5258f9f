import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** npm's own record of what it installed, written only once every package is in place. */
const stamp = "node_modules/.package-lock.json";

/** The first three undo what an outer npm passes down in the environment, as in `npm install --global GIT_URL`. */
const flags = ["--global=false", "--dry-run=false", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];

function packagesIn(lockFile) {
  try {
    return JSON.parse(readFileSync(lockFile, "utf8")).packages;
  } catch {
    return {};
  }
}

export function isInstalled(root) {
  const installed = packagesIn(join(root, stamp));
  return Object.entries(packagesIn(join(root, "package-lock.json"))).every(([path, wanted]) => {
    if (path === "" || (wanted.optional && !installed[path])) return true;
    return installed[path]?.version === wanted.version && existsSync(join(root, path, "package.json"));
  });
}

export function install(root) {
  // An install that never finished may hold half a package, which only `ci` replaces. A finished one is mended in
  // place, because other processes may be running from it.
  const command = existsSync(join(root, stamp)) ? ["install", "--no-save"] : ["ci"];
  console.error(`Installing npm packages (npm ${command.join(" ")})`);
  const { status, error } = spawnSync(
    "npm",
    [...command, ...flags],
    // stdin and stdout belong to the user's command.
    { cwd: root, stdio: ["ignore", process.stderr, process.stderr] },
  );
  if (error) throw new Error(`Could not run npm (${error.message}). Install it, then run this again.`);
  if (status !== 0) throw new Error("npm could not install the packages. Mend what it reports, then run this again.");
}
