import type { NetworkRule } from "../../src/resources/network.ts";

/** Rules that REST and kubectl must both accept. */
export const goodRules: NetworkRule[] = [
  ...[
    "*",
    "a",
    "API.a.test.",
    "*.test",
    "_dmarc.3com.test",
    "bücher.test",
    "*.例え.test",
    "xn--bcher-kva.test",
    "cafe",
  ].map((host) => ({ host })),
  ...[
    "0.0.0.0/0",
    "203.0.113.7/32",
    "::/0",
    "2001:DB8::/32",
    "1:2:3:4:5:6:7:8/128",
    "1:2:3:4:5:6:7::/112",
    "::2:3:4:5:6:7:8/128",
    "::ffff:203.0.113.0/120",
  ].map((cidr) => ({ cidr })),
  { host: "*", methods: ["GET", "VERSION-CONTROL"], paths: ["/", "/v1/*.json", "/.well-known/*", "/@a%2fb", "/ñ"] },
  { host: "a.test", ports: [1, 65535, "*"], protocol: "TCP" },
  { cidr: "203.0.113.0/24", ports: [22], protocol: "TCP" },
];

const each = (remedy: string, values: unknown[], ruleOf: (value: unknown) => object) =>
  values.map((value): [object, string] => [ruleOf(value), remedy]);
const host = (host: unknown) => ({ host });
const cidr = (cidr: unknown) => ({ cidr });
const path = (path: unknown) => ({ host: "a.test", paths: [path] });

/** Rules that both must refuse, with words that both must say. */
export const badRules: [rule: object, remedy: string][] = [
  [{}, "exactly one of host, cidr"],
  [{ host: "a.test", cidr: "203.0.113.0/24" }, "exactly one of host, cidr"],
  ...each("whole first label", ["a.*.test", "api-*.a.test", "*a.test", "**.test", "*.*.test", "a.*"], host),
  ...each("no scheme", ["https://a.test", "a.test:443", "a.test/v1"], host),
  ...each("as cidr", ["203.0.113.7", "203.0.113.7:22", "203.0.113.0/24", "::1", "[::1]", "2001:db8::a"], host),
  ...each("as cidr", ["0x7f.1", "2130706433", "0x7F000001", "127.1.", "*.1"], host),
  ...each("joined by dots", ["a..test", ".a.test", "*.", "a test", "a.test\n", "me@a.test", "a%2etest", "a,b"], host),
  ...each("at most 63", [`${"a".repeat(64)}.test`], host),
  ...each("prefix length", ["203.0.113.7", "203.0.113.0/33", "256.0.0.0/8", "010.0.0.0/8", "10/8", "a.test/8"], cidr),
  ...each("prefix length", ["", "::/129", "1::2::3/64", "1:2:3/64", "fe80::1%lo/64", "::ffff:203.0.113.0/24"], cidr),
  ...each("seven groups", ["1:2:3:4::5:6:7:8/64", "1:2:3:4:5:6:7:8::/64", "::1:2:3:4:5:6:7:8/64"], cidr),
  ...each("in capitals", ["get", "*", "GET,PUT", ""], (method) => ({ host: "a.test", methods: [method] })),
  ...each("Start a path with /", ["v1", "*", ""], path),
  ...each("the query", ["/a?b=1", "/a#b"], path),
  ...each("Percent-encode", ["/a b", "/a\\b", "/a\n"], path),
  ...each(". and .. segments", ["/a/../b", "/a/."], path),
  [{ host: "a.test", protocol: "TCP", methods: ["GET"] }, "A TCP rule passes bytes untouched"],
  [{ host: "*", protocol: "TCP", paths: ["/"] }, "A TCP rule passes bytes untouched"],
  [{ cidr: "203.0.113.0/24", paths: ["/"] }, "A cidr rule passes bytes untouched"],
  [{ cidr: "203.0.113.0/24", methods: ["GET"] }, "A cidr rule passes bytes untouched"],
  [{ cidr: "203.0.113.0/24", protocol: "HTTP" }, "A cidr rule passes bytes untouched"],
];

/** Rules that both must refuse, each in words of its own, by the field at fault. */
export const malformedRules: [rule: object, field: string][] = [
  ...each("ports", [[], [0], [65536], ["443"], ["**"], [1.5]], (ports) => ({ host: "a.test", ports })),
  [{ host: "a.test", protocol: "UDP" }, "protocol"],
  [{ host: "a.test", methods: [] }, "methods"],
  [{ host: "a.test", port: 22 }, "port"],
];
