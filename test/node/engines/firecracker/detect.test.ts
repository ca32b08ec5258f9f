import { chmod, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it } from "vitest";
import { Cgroups } from "../../../../src/node/engines/cgroups.ts";
import { detectFirecracker } from "../../../../src/node/engines/firecracker/detect.ts";
import { checkKvm } from "../../../../src/node/engines/kvm.ts";
import { Workspaces } from "../../../../src/node/engines/workspaces.ts";
import { scratchFolder } from "../../../support/scratch.ts";

const mounts = [
  { path: "/", type: "ext4", options: ["rw"] },
  { path: "/fake/cgroup", type: "cgroup", options: ["cpu", "memory", "pids"] },
];
const fakeHost = {
  hasKvm: true,
  isRoot: true,
  mounts,
  cgroups: Cgroups.find(mounts),
  workspaces: new Workspaces("/fake/home"),
};

/** Test doubles for the binaries, by name and version. They answer on an API socket, and install no seccomp filter. */
async function detect(fakes: Record<string, string>, host = {}) {
  const folder = await scratchFolder();
  for (const [name, version] of Object.entries(fakes)) {
    const script = `#!${process.execPath}
      if (process.argv[2] === "--version") console.log("Fake v${version}");
      else if (process.argv[2] === "--snapshot-version") console.log("v10.0.0");
      else require("http").createServer((_, response) => response.end()).listen(process.argv[3]);`;
    await writeFile(join(folder, name), script);
    await chmod(join(folder, name), 0o755);
  }
  const [named] = Object.keys(fakes).filter((name) => name.startsWith("firecracker-"));
  const settings = { path: named && join(folder, named), searchPath: [folder], driveLimits: {} };
  const { engine, findings } = await detectFirecracker({ ...fakeHost, ...host }, settings);
  return { offer: engine?.offer, said: findings.map(({ detail, remedy }) => `${detail} ${remedy}`).join("\n") };
}

const both = { firecracker: "1.16.1", jailer: "1.16.1" };

it.each([both, { "firecracker-v1.16.1-x86_64": "1.16.1", "jailer-v1.16.1-x86_64": "1.16.1" }])(
  "offers Hardware isolation from %j, and warns that it has no seccomp filter",
  async (fakes) => {
    const { offer, said } = await detect(fakes);
    expect(offer).toMatchObject({ name: "firecracker", version: "1.16.1", isolation: "Hardware" });
    expect(offer.snapshotFormat).toMatch(/^firecracker-1-v10-/);
    expect(said).toMatch(/no seccomp filter.*official release/);
  },
);

it.each([
  ["no binary", {}, {}, /no firecracker on PATH.*SPACE_FIRECRACKER/],
  ["no jailer", { firecracker: "1.16.1" }, {}, /no jailer beside/],
  ["an old version", { firecracker: "1.15.0", jailer: "1.15.0" }, {}, /is 1\.15\.0.*1\.16 or later/],
  ["a jailer of another version", { ...both, jailer: "1.16.0" }, {}, /jailer is 1\.16\.0/],
  ["no KVM", both, { hasKvm: false }, /without KVM/],
  ["an ordinary user", both, { isRoot: false }, /needs root/],
  ["no cgroups", both, { cgroups: undefined }, /cgroup controllers/],
  ["a home mounted nodev", both, { mounts: [...mounts, { path: "/fake", options: ["nodev"] }] }, /nodev.*SPACE_HOME/],
])("offers nothing with %s, and says how to mend it", async (_name, fakes, host, remedy) => {
  expect(await detect(fakes, host)).toEqual({ offer: undefined, said: expect.stringMatching(remedy) });
});

it("explains a KVM device that is missing or turned off", async () => {
  const absent = join(await scratchFolder(), "kvm");
  expect(checkKvm(true, absent)).toMatchObject({ verdict: "warning", remedy: expect.stringContaining("firmware") });
  expect(checkKvm(false, absent)).toMatchObject({ verdict: "warning", detail: "SPACE_KVM is off." });
});
