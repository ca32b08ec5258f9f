import { rename, stat } from "node:fs/promises";
import { expect } from "vitest";
import { snapshotFiles } from "../../../src/node/engines/engine.ts";
import { copyExtents } from "../../../src/node/engines/extents.ts";
import type { Vm } from "../../../src/node/pool/vm.ts";
import { scratchFolder } from "../../support/scratch.ts";

/** The stdout of a script that must succeed. */
export async function sh(vm: Vm, command: string) {
  const { exitCode, stdout, stderr } = await vm.daemon.exec({ id: "test", command }, vm.call);
  expect(exitCode, atob(stderr)).toBe(0);
  return atob(stdout);
}

/** Lays a capture over the whole snapshot that came before it. Returns how much memory the capture held. */
export async function captureOnto(vm, snapshot: string, freeze = false) {
  const directory = await scratchFolder();
  const { changed, hasDisk } = await vm.snapshot(directory, { freeze });
  const [from, to] = [snapshotFiles(directory), snapshotFiles(snapshot)];
  await copyExtents({ path: from.memory }, { path: to.memory, sizeBytes: (await stat(from.memory)).size }, changed);
  await Promise.all([rename(from.state, to.state), hasDisk && rename(from.disk, to.disk)]);
  return changed.reduce((sum, { length }) => sum + length, 0);
}
