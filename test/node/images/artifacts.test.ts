import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { noProgress } from "../../../src/main/machine.ts";
import { Artifacts } from "../../../src/node/images/artifacts.ts";
import { scratchFolder } from "../../support/scratch.ts";

const recipeOf = (...inputs: unknown[]) => ({
  name: "thing",
  title: "Making a thing",
  inputs,
  build: vi.fn((directory: string) => writeFile(join(directory, "thing"), "made")),
});

it("builds once however many ask at once, and again when an input changes", async () => {
  const cache = await scratchFolder();
  const recipe = recipeOf(1);
  const results = await Promise.all([1, 2, 3].map(() => new Artifacts(cache, noProgress).obtain(recipe)));
  expect(new Set(results).size).toBe(1);
  expect(recipe.build).toHaveBeenCalledOnce();
  expect(await new Artifacts(cache, noProgress).obtain(recipeOf(2))).not.toBe(results[0]);
});

it("keeps nothing of a build that failed or was interrupted", async () => {
  const artifacts = new Artifacts(await scratchFolder(), noProgress);
  const recipe = recipeOf(1);
  recipe.build.mockRejectedValueOnce(new Error("No mirror."));
  await expect(artifacts.obtain(recipe)).rejects.toThrow("No mirror.");
  expect(artifacts.has(recipe)).toBe(false);

  await mkdir(join(`${artifacts.locate(recipe)}.partial`, "half-made"), { recursive: true });
  expect(await readdir(await artifacts.obtain(recipe))).toEqual(["thing"]);
});
