import { defineConfig } from "vitest/config";
import { HelmLast } from "./test/cluster/support/sequencer.ts";

// Tests emulate by default, so that they behave alike on every machine. SPACE_KVM=auto lets them use KVM.
process.env.SPACE_KVM ??= "off";
// Likewise, gVisor runs only the tests that ask for it.
process.env.SPACE_RUNSC = "off";

const common = {
  testTimeout: 120_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 60_000 } },
  isolate: false,
  // Each suite would otherwise compile the same sources again.
  experimental: { fsModuleCache: true },
  setupFiles: "test/support/fresh-start.ts",
};
const withVms = {
  ...common,
  globalSetup: "test/support/global-setup.ts",
  // One file at a time, after those of `npm test`.
  fileParallelism: false,
  sequence: { groupOrder: 2 },
};
const unlessFull = (files: string) => (process.env.SPACE_TEST_FULL === "1" ? [] : [files]);

export default defineConfig({
  test: {
    sequence: { sequencer: HelmLast },
    projects: [
      {
        test: {
          ...common,
          name: "unit",
          // The default spares one core, which on two is half of them.
          maxWorkers: "100%",
          include: ["test/**/*.test.ts"],
          exclude: [
            "**/*.{vm,network,gvisor,templates,agents,offline,faults,soak,kube,services,install,firecracker,cluster,lab}.test.ts",
          ],
        },
      },
      {
        test: {
          ...withVms,
          name: "vm",
          include: ["test/**/*.vm.test.ts"],
          // A guest keeps only one core busy.
          fileParallelism: true,
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          ...withVms,
          name: "network",
          include: ["test/**/*.network.test.ts"],
          // These test the gateway more than the engine, and test:gvisor runs them in half the time.
          exclude: unlessFull("test/e2e/network/{credentials,egress}.*"),
        },
      },
      {
        test: {
          ...withVms,
          name: "gvisor",
          include: ["test/**/*.gvisor.test.ts"],
          // The conformance suite and the guest's own tests cover what gVisor changes in these.
          exclude: unlessFull("test/e2e/gvisor/{ports,processes}.*"),
        },
      },
      { test: { ...withVms, name: "templates", include: ["test/**/*.templates.test.ts"] } },
      { test: { ...withVms, name: "agents", include: ["test/**/*.agents.test.ts"] } },
      { test: { ...withVms, name: "offline", include: ["test/**/*.offline.test.ts"] } },
      { test: { ...withVms, name: "faults", include: ["test/**/*.faults.test.ts"] } },
      { test: { ...withVms, name: "soak", include: ["test/**/*.soak.test.ts"] } },
      { test: { ...withVms, name: "kube", include: ["test/**/*.kube.test.ts"] } },
      { test: { ...withVms, name: "services", include: ["test/**/*.services.test.ts"] } },
      { test: { ...withVms, name: "firecracker", include: ["test/**/*.firecracker.test.ts"], testTimeout: 400_000 } },
      { test: { ...withVms, name: "lab", include: ["test/**/*.lab.test.ts"], testTimeout: 2_400_000 } },
      { test: { ...withVms, name: "install", include: ["test/**/*.install.test.ts"] } },
      {
        test: {
          ...withVms,
          name: "cluster",
          include: ["test/**/*.cluster.test.ts"],
          // The first builds the guest images, which the container image can then borrow.
          globalSetup: [withVms.globalSetup, "test/cluster/support/global-setup.ts"],
          testTimeout: 300_000,
          // Most polls run kubectl.
          expect: { poll: { timeout: 120_000, interval: 500 } },
        },
      },
    ],
  },
});
