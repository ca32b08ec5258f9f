import { expect, test } from "vitest";
import { landingPath } from "../../../src/clients/cli/copy.ts";
import { formatDuration, parseDuration } from "../../../src/clients/cli/duration.ts";
import { collectPair, parseListenAddress } from "../../../src/clients/cli/options.ts";
import { printable } from "../../../src/clients/cli/output.ts";

test("a duration is seconds, or has a unit", () => {
  expect(["90", "1.5s", "10m", "2h", "0"].map(parseDuration)).toEqual([90, 1.5, 600, 7200, 0]);
  expect(["", "-1", "5ms", "1h30m", "soon"].map(parseDuration)).toEqual(Array(5).fill(undefined));
  expect([-3, 119, 120, 7199, 200_000].map(formatDuration)).toEqual(["0s", "119s", "2m", "119m", "2d"]);
});

test("a listen address is loopback unless it names a host", () => {
  expect(["80", ":80", "0.0.0.0:0", "[::1]:80"].map(parseListenAddress)).toEqual([
    { host: "127.0.0.1", port: 80 },
    { host: "127.0.0.1", port: 80 },
    { host: "0.0.0.0", port: 0 },
    { host: "::1", port: 80 },
  ]);
  for (const text of ["localhost", "a:65536", "::1:80"]) expect(() => parseListenAddress(text)).toThrow("HOST:PORT");
});

test("a pair splits at its first equals sign", () => {
  expect(collectPair("B=x=y", collectPair("A=", undefined))).toEqual({ A: "", B: "x=y" });
  expect(() => collectPair("A", undefined)).toThrow("NAME=VALUE");
});

test.each([
  ["a/src", "out", false, "out"],
  ["a/src/", "out", true, "out/src"],
  ["file", "out/", false, "out/file"],
  ["file", "/", true, "/file"],
  ["src/.", "out", true, "out"],
  ["..", "out", true, "out"],
])("%s copied to %s (a folder: %s) lands at %s", (source, target, isFolder, landing) => {
  expect(landingPath(source, target, isFolder)).toBe(landing);
});

test("a message keeps its lines and loses its terminal controls", () => {
  expect(printable("ñ\r\n\tb\x1b[2J\x9b")).toBe("ñ\n\tb\ufffd[2J\ufffd");
});
