import { existsSync } from "node:fs";
import { mkdir, readdir, stat, utimes, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openDirectoryBlobs } from "../../../src/storage/blobs/directory.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { describeBlobStore, namesIn } from "./conformance.ts";

const x = Buffer.from("x");

async function open() {
  const root = join(await scratchFolder(), "blobs");
  return { root, blobs: openDirectoryBlobs(root) };
}

describeBlobStore("blobs in a directory", async () => (await open()).blobs);

test("what it writes is private, and a delete leaves no folder or draft behind", async () => {
  const { root, blobs } = await open();
  await blobs.create("a/b/c", x);
  await blobs.create("a/b/c", x);
  for (const path of ["", "a/b", "a/b/c"]) expect((await stat(join(root, path))).mode & 0o077).toBe(0);
  await blobs.delete("a/b/c");
  expect(await readdir(root, { recursive: true })).toEqual(["_drafts"]);
});

test("a crashed writer's draft is removed, and a live one's is not", async () => {
  const { root, blobs } = await open();
  await mkdir(join(root, "_drafts"), { recursive: true });
  for (const draft of ["crashed", "live"]) await writeFile(join(root, "_drafts", draft), x);
  await utimes(join(root, "_drafts/crashed"), 0, 0);
  await blobs.put("a", x);
  expect(await readdir(join(root, "_drafts"))).toEqual(["live"]);
  expect(await namesIn(blobs, { prefix: "" })).toEqual(["a"]);
});

test("a listing reads only the folders that it comes to, and removes those that are empty", async () => {
  const { root, blobs } = await open();
  await blobs.put("t/2/x", x);
  for (const folder of ["t/0/deep", "t/1/deep", "t/3/deep"]) await mkdir(join(root, folder), { recursive: true });
  expect(await namesIn(blobs, { prefix: "t/", after: "t/1", limit: 1 })).toEqual(["t/2/x"]);
  expect(["t/0", "t/1", "t/3"].map((folder) => existsSync(join(root, folder)))).toEqual([true, false, true]);
});

test("a folder sorts after the names that continue it with a dash or a dot", async () => {
  const { blobs } = await open();
  const names = ["t/a-b/x", "t/a.b", "t/a/x", "t/a0"];
  await Promise.all(names.map((name) => blobs.put(name, x)));
  expect(await namesIn(blobs, { prefix: "t/" })).toEqual(names);
  expect(await namesIn(blobs, { prefix: "t/", after: "t/a.b" })).toEqual(names.slice(2));
});

test("a root that cannot be used is unavailable, and never looks empty or taken", async () => {
  const { root, blobs } = await open();
  await writeFile(root, x);
  for (const call of [() => blobs.get("a"), () => blobs.create("a", x), () => namesIn(blobs, { prefix: "a/" })]) {
    await expect(call()).rejects.toMatchObject({ code: "unavailable" });
  }
});
