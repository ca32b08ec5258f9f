import { expect, test } from "vitest";
import { formatMiB, Resources, sizeFor } from "../../src/resources/size.ts";

test("each field comes from the first request that sets it, or else from the default", () => {
  expect(sizeFor()).toEqual({ cpu: 1, memoryMiB: 512, diskMiB: 2048 });
  expect(sizeFor({ cpu: 2 }, undefined, { cpu: 4, memory: "1Gi" })).toEqual({ cpu: 2, memoryMiB: 1024, diskMiB: 2048 });
});

test.each([
  [{ cpu: "500m" }, { cpu: 1 }],
  [{ cpu: "2000m" }, { cpu: 2 }],
  [{ cpu: "2.1" }, { cpu: 3 }],
  [{ memory: 10_000_000 }, { memoryMiB: 256 }],
  [{ memory: "257Mi" }, { memoryMiB: 512 }],
  [{ memory: "513Mi" }, { memoryMiB: 768 }],
  [{ memory: "1G" }, { memoryMiB: 1024 }],
  [{ memory: "1.5Gi" }, { memoryMiB: 1536 }],
  [{ disk: "3Gi" }, { diskMiB: 4096 }],
])("%j rounds up to %j", (request, size) => {
  expect(sizeFor(Resources.parse(request))).toMatchObject(size);
});

test.each([0, -1, 1024, "1024", "0", "0.0Gi", "", "1GB", "1 Gi", "1e3", "100m"])(
  "%j is no amount of memory",
  (memory) => {
    expect(Resources.safeParse({ memory }).success).toBe(false);
  },
);

test("a size is written as it could be asked for", () => {
  expect([768, 1024, 1536, 1100].map(formatMiB)).toEqual(["768Mi", "1Gi", "1.5Gi", "1100Mi"]);
});
