import { expect, it } from "vitest";
import { warmTargets } from "../../../src/node/agent/warm-targets.ts";

it("warms only what fits the node, serving templates in order", () => {
  const templates = [
    { warmPool: 2 },
    { warmPool: 1, resources: { cpu: 64 } },
    { warmPool: 64, resources: { memory: "1Gi" } },
    { warmPool: 1 },
  ];
  const targets = warmTargets(templates, { cpu: 2, memoryMiB: 4096, diskMiB: 10_000 });
  expect(targets.map(({ size, count }) => [size.memoryMiB, count])).toEqual([
    [512, 2],
    [1024, 3],
  ]);
});
