// Brings a checkout's node_modules and dist up to date. It runs before every command, so it loads nothing but Node's
// own modules until there is work to do.
import { spawnSync } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, isBuilt } from "./build.js";
import { install, isInstalled } from "./install.js";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** The lock belongs to the open folder, so it dies with this process. Where there is no flock(1), work goes unlocked. */
async function whileLocked(work) {
  const folder = openSync(root, "r");
  try {
    spawnSync("flock", ["3"], { stdio: ["ignore", "ignore", "ignore", folder] });
    await work();
  } finally {
    closeSync(folder);
  }
}

if (!isInstalled(root) || !isBuilt(root)) {
  await whileLocked(async () => {
    if (!isInstalled(root)) install(root);
    if (!isBuilt(root)) await build(root);
  });
}
