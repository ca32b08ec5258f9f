import { expect, test } from "vitest";
import { formatBytes } from "../../../src/clients/cli/bytes.ts";
import { landingPath } from "../../../src/clients/cli/copy.ts";
import { formatDuration, parseDuration } from "../../../src/clients/cli/duration.ts";
import { parseKeyRef } from "../../../src/clients/cli/key-ref.ts";
import { collectPair, parseListenAddress } from "../../../src/clients/cli/options.ts";
import { printable } from "../../../src/clients/cli/output.ts";
import { parseTime } from "../../../src/clients/cli/session-options.ts";

test("a duration is seconds, or has a unit", () => {
  expect(["90", "1.5s", "10m", "2h", "0"].map(parseDuration)).toEqual([90, 1.5, 600, 7200, 0]);
  expect(["", "-1", "5ms", "1h30m", "soon"].map(parseDuration)).toEqual(Array(5).fill(undefined));
  expect([-3, 119, 120, 7199, 200_000].map((seconds) => formatDuration(seconds))).toEqual([
    "0s",
    "119s",
    "2m",
    "119m",
    "2d",
  ]);
});

test("a time is an age, or a date with its hour", () => {
  const parse = (text: string) => parseTime(text, Date.parse("2026-01-05T10:00:00Z"));
  expect(["10m", "2026-01-05T10:50:00+01:00"].map(parse)).toEqual(Array(2).fill("2026-01-05T09:50:00.000Z"));
  expect(parse("2026-01-05 10:00")).toBe(new Date(2026, 0, 5, 10).toISOString());
  for (const text of ["2026", "2026-01-05", "2026-02-30T10:00Z", "yesterday", "999999999d"]) {
    expect(() => parse(text), text).toThrow("Give an age");
  }
});

test("an encryption key is a kind, a value and further fields", () => {
  const vault = "vault:acme,address=https://vault.test:8200,tokenSecret=vault/token";
  expect(
    ["installation", "file:/a,b", "secret:acme", "aws-kms:arn:aws:kms:x,region=eu-west-1", vault].map(parseKeyRef),
  ).toMatchObject([
    { installation: {} },
    { file: { path: "/a,b" } },
    { secret: { name: "acme", key: "key" } },
    { awsKms: { keyId: "arn:aws:kms:x", region: "eu-west-1" } },
    { vault: { key: "acme", address: "https://vault.test:8200", tokenSecret: { name: "vault", key: "token" } } },
  ]);
  expect(() => parseKeyRef("file:key")).toThrow("file.path: Give an absolute path");
  for (const text of ["", "kms:a", "vault:acme", "aws-kms:a,zone=b"])
    expect(() => parseKeyRef(text)).toThrow("Write it");
});

test("bytes are shown in the largest unit that fits", () => {
  expect([0, 1023, 1536, 2 ** 30].map(formatBytes)).toEqual(["0", "1023", "1.5Ki", "1Gi"]);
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
