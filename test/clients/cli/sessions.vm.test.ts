import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { cliOf } from "../../support/cli.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { startServer } from "../../support/server.ts";

const server = await startServer({ SPACE_WARM_POOL: "0" });
afterAll(() => server.stop());
const space = cliOf(server);

/** The stdout of a command that must succeed, and say nothing else. */
async function run(...args: string[]): Promise<string> {
  const outcome = await space.run(...args);
  expect(outcome, args.join(" ")).toMatchObject({ code: 0, stderr: "" });
  return outcome.stdout.trimEnd();
}

test("a session is created, paused, forked, rewound, verified and deleted by name", async () => {
  await run("create", "work", "--session", "--snapshot-interval", "0");
  await run("exec", "work", "--", "sh", "-c", "echo one > notes");
  const snapshot = await run("snapshots", "create", "work", "--label", "first");
  await run("exec", "work", "--", "sh", "-c", "echo two >> notes");

  await run("pause", "session/work");
  expect(await space.run("exec", "work", "--", "true")).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/paused/),
  });
  const fork = await run("fork", "work", "--at", "0s");
  const copy = join(await scratchFolder(), "notes");
  await run("cp", `${fork}:notes`, copy);
  expect(await readFile(copy, "utf8")).toBe("one\ntwo\n");

  expect(await run("rewind", "work", snapshot)).toBe(snapshot);
  await run("resume", "work");
  expect(await run("exec", "work", "--", "cat", "notes")).toBe("one");
  expect(await run("snapshots", "work")).toMatch(new RegExp(`\n${snapshot} .* Manual .* first$`));
  expect(await run("snapshots", "verify")).toMatch(/Problems: 0\.$/);

  expect(await run("ls")).toMatch(/^NAME .*(\nwork\S* +Running .* Session){2}$/);
  await run("rm", "work", fork);
  expect(JSON.parse(await run("ls", "--json"))).toEqual({ items: [] });
});
