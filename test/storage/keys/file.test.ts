import { mkdir, rm, writeFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { describeKeyProvider } from "./conformance.ts";
import { keyListIn, newKeyFile, scratchKeys, stateOf } from "./harness.ts";

describeKeyProvider("a key file", async () => {
  const ref = await newKeyFile();
  const { path } = ref.file;
  return {
    ref,
    ...(await keyListIn(
      (text) => writeFile(path, text),
      () => rm(path),
    )),
  };
});

test("a file that cannot be read is no revocation", async () => {
  const { keys, defaultKey } = await scratchKeys();
  await rm(defaultKey.file.path);
  await mkdir(defaultKey.file.path);
  expect(await stateOf(keys)).toBe("unavailable");
});

test("a Secret cannot be used outside a cluster", async () => {
  const { keys } = await scratchKeys();
  expect(await keys.check("acme", { secret: { name: "key", key: "key" } })).toEqual({
    state: "unavailable",
    message: expect.stringContaining("in a cluster"),
  });
});
