import { expect, test } from "vitest";
import { KeyWatch } from "../../../src/control-plane/controller/keys/key-watch.ts";
import { newKeyFile, scratchKeys } from "../../storage/keys/harness.ts";

test("a data key that was replaced while it was held is not given out again", async () => {
  const { reopen, named, clock } = await scratchKeys();
  const keys = reopen({ holdsData: () => Promise.resolve(false) });
  const watch = new KeyWatch(keys, { get: () => Promise.resolve(undefined) }, clock);
  const lost = await keys.ensure("acme", await newKeyFile());
  await watch.check("acme", undefined);
  expect(await watch.dataKey("acme")).toEqual(lost);

  named.length = 0;
  await watch.check("acme", undefined);
  clock.advance(2 * 60_000);
  await watch.check("acme", undefined);
  expect(await watch.dataKey("acme")).not.toEqual(lost);
});
