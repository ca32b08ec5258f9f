import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openBoundedLog } from "../../src/main/local/bounded-log.ts";
import { scratchFolder } from "../support/scratch.ts";

test("a log keeps its newest lines in two files of bounded size", async () => {
  const path = join(await scratchFolder(), "log");
  const log = openBoundedLog(path, 6);
  for (let line = 1; line <= 8; line++) log.write(`${line}\n`);
  expect(await readFile(`${path}.1`, "utf8")).toBe("4\n5\n6\n");
  expect(await readFile(path, "utf8")).toBe("7\n8\n");
});
