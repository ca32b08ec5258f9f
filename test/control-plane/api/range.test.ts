import { expect, test } from "vitest";
import { parseRange } from "../../../src/control-plane/api/http/range.ts";

test.each([
  ["bytes=0-0", { start: 0, end: 0 }],
  ["bytes=5-", { start: 5 }],
  ["bytes=-5", { suffix: 5 }],
  ["bytes=1-99999999999999999999", { start: 1, end: Number.MAX_SAFE_INTEGER }],
  ["bytes=0-1,3-4", undefined],
  ["lines=1-2", undefined],
])("%s is read as %j", (header, range) => {
  expect(parseRange(header)).toEqual(range);
});

test.each(["bytes=", "bytes=-", "bytes=-0", "bytes=5-2", "bytes=a-b"])("%s is refused", (header) => {
  expect(() => parseRange(header)).toThrow("bytes=FIRST-LAST");
});
