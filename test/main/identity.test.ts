import { readdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openIdentity } from "../../src/main/local/identity.ts";
import { systemClock } from "../../src/resources/clock.ts";
import { scratchFolder } from "../support/scratch.ts";

async function identityOf(home: string) {
  const { authority, signingKey } = await openIdentity(home, systemClock);
  return { root: (await authority.loanFor("local")).root, signingKey };
}

test("a home keeps its root and its signing key, for its owner alone, and shares neither with another", async () => {
  const home = await scratchFolder();
  const first = await identityOf(home);
  expect(await identityOf(home)).toEqual(first);
  expect(first.root).not.toContain("PRIVATE");
  expect((await readdir(home)).sort()).toEqual(["egress-root.pem", "signing-key"]);
  for (const name of await readdir(home)) expect((await stat(join(home, name))).mode & 0o777).toBe(0o600);

  const other = await identityOf(await scratchFolder());
  expect(other.root).not.toBe(first.root);
  expect(other.signingKey).not.toEqual(first.signingKey);
});

test.for(["egress-root.pem", "signing-key"])("a damaged %s is named, and not replaced", async (name) => {
  const home = await scratchFolder();
  await writeFile(join(home, name), "damaged");
  await expect(identityOf(home)).rejects.toThrow(join(home, name));
});
