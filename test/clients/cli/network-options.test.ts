import { expect, test } from "vitest";
import { formatRule, parseRule } from "../../../src/clients/cli/network-options.ts";
import type { NetworkRule } from "../../../src/resources/network.ts";

test.each<[string, NetworkRule]>([
  ["pypi.org", { host: "pypi.org" }],
  ["*", { host: "*" }],
  ["*:*", { host: "*", ports: ["*"] }],
  ["GET *", { host: "*", methods: ["GET"] }],
  ["https://*", { host: "*", ports: [443], protocol: "HTTP" }],
  ["*.a.test:8443,8080", { host: "*.a.test", ports: [8443, 8080] }],
  ["https://a.test/", { host: "a.test", ports: [443] }],
  ["http://a.test:81/x", { host: "a.test", ports: [81], paths: ["/x"] }],
  ["get,HEAD a.test/v1/*", { host: "a.test", methods: ["GET", "HEAD"], paths: ["/v1/*"] }],
  ["tcp://db.test:5432", { host: "db.test", ports: [5432], protocol: "TCP" }],
  ["cafe.be/24", { host: "cafe.be", paths: ["/24"] }],
  ["203.0.113.7", { cidr: "203.0.113.7/32" }],
  ["203.0.113.7:22", { cidr: "203.0.113.7/32", ports: [22] }],
  ["203.0.113.0/24:22,23", { cidr: "203.0.113.0/24", ports: [22, 23] }],
  ["2001:db8::1:22", { cidr: "2001:db8::1:22/128" }],
  ["[2001:db8::1]:22", { cidr: "2001:db8::1/128", ports: [22] }],
  ["2001:db8::/32:*", { cidr: "2001:db8::/32", ports: ["*"] }],
])("--allow %s", (text, rule) => {
  expect(parseRule(text)).toEqual(rule);
  expect(formatRule(parseRule(formatRule(rule)))).toBe(formatRule(rule));
});

test.each([
  ["", "Write one rule"],
  ["a.test,b.test", "Repeat --allow"],
  ["a.test b.test", "Repeat --allow"],
  ["a.test:https", "Write one rule"],
  ["a.test:0", "from 1 to 65535"],
  ["a.test:80,", "from 1 to 65535"],
  ["ssh://a.test", "tcp://"],
  ["api-*.a.test", "whole first label"],
  ["tcp://a.test/x", "passes bytes untouched"],
  ["GET 203.0.113.7", "passes bytes untouched"],
  ["203.0.113.7/v1", "takes no path"],
  ["203.0.113.0/33", "prefix length"],
  ["203.0.113.0/24/8", "takes no path"],
  ["a.test/x?y", "query"],
])("--allow %j is refused", (text, remedy) => {
  expect(() => parseRule(text)).toThrow(remedy);
});

test("a rule has one text, however it is spelt", () => {
  expect(formatRule({ host: "A.test.", ports: [443, 80], protocol: "HTTP" })).toBe("a.test");
  expect(formatRule({ host: "a.test", methods: ["PUT", "GET"], paths: ["/b", "/a"] })).toBe(
    "GET,PUT a.test/a and GET,PUT a.test/b",
  );
});
