import { z } from "zod";
import { avoids, matches, withChecks, type Check } from "./checks.ts";
import { octetForm } from "./host.ts";

export const Port = z.int().min(1).max(65535);

/** What a rule opens if it gives no ports. */
export const defaultPorts = [80, 443];

const portRemedy = 'Give a port from 1 to 65535, or "*" for all';
const RulePort = z.union([z.int(portRemedy).min(1, portRemedy).max(65535, portRemedy), z.literal("*")], portRemedy);

function hostPattern(addressRemedy: string, portRemedy: string, ...more: Check<string>[]) {
  return withChecks(z.string().min(1).max(253), [
    ...more,
    avoids(/(^|\.)([0-9]+|0[xX][0-9a-fA-F]*)\.?(:[0-9]+|\/[0-9]+)?$|^\[|^[0-9a-fA-F]*:[0-9a-fA-F]*:/, addressRemedy),
    avoids(/[/:]/, portRemedy),
    matches(/^\*$|^(\*\.)?[^*]*$/, "Use * only as the whole first label, as in *.example.com"),
    matches(
      /^\*$|^(\*\.)?([\p{L}\p{M}\p{N}_-]+\.)*[\p{L}\p{M}\p{N}_-]+\.?$/u,
      "Give a name such as api.example.com: labels of letters, digits, - and _, joined by dots",
    ),
    avoids(/[^.]{64}/u, "Use at most 63 characters between dots"),
  ]);
}

/** A name, or `*.` and a name, which stands for one or more labels before it. */
export const HostPattern = hostPattern(
  "Give a name, not an address",
  "Give only the name, as in api.example.com, with no scheme, port or path",
  avoids(/^\*$/, "Name the hosts, as in api.example.com or *.example.com. A bare * would be every host"),
);

const RuleHost = hostPattern(
  "Give an address as cidr, not as host, as in cidr: 203.0.113.7/32",
  "Give only the name, as in api.example.com, with no scheme. Put a port in ports and a path in paths",
);

const ipv4Form = `(${octetForm}\\.){3}${octetForm}`;
const groupsForm = "([0-9a-fA-F]{1,4}(:[0-9a-fA-F]{1,4})*)?";
const cidrForms = [
  `${ipv4Form}/(3[0-2]|[12]?[0-9])`,
  `::[fF]{4}:${ipv4Form}/(9[6-9]|1[01][0-9]|12[0-8])`,
  `(([0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}|${groupsForm}::${groupsForm})/(12[0-8]|1[01][0-9]|[1-9]?[0-9])`,
];

export const Cidr = withChecks(z.string().max(43), [
  matches(
    new RegExp(`^(${cidrForms.join("|")})$`),
    "Give an address and a prefix length, as in 203.0.113.0/24 or 2001:db8::/32. For one address use /32 or /128",
  ),
  matches(/^([^:]+:){7}[^:]+$|^:*([^:]+:+){0,6}[^:]*(::\/[0-9]+)?$/, "Use at most seven groups beside ::"),
]);

const Method = withChecks(z.string().max(32), [matches(/^[A-Z][A-Z_-]*$/, "Give a method in capitals, such as GET")]);

// The API server prices a check by the length of its pattern, for the most paths there can be. Keep these short.
const PathPattern = withChecks(z.string().max(256), [
  matches(/^\//, "Start a path with /, as in /v1/*"),
  avoids(/[?#]/, "Leave out the query and the fragment. Only the path is matched"),
  // eslint-disable-next-line no-control-regex -- They are the very characters to refuse.
  avoids(/[\x00- \\]/, "Percent-encode spaces, backslashes and control characters"),
  avoids(/\/\.\.?(\/|$)/, "Leave out . and .. segments. A request's are resolved before it is matched"),
]);

export const NetworkRule = withChecks(
  z.strictObject({
    host: RuleHost.optional().describe("A name, `*.` and a name, or `*` for the public internet."),
    cidr: Cidr.optional().describe("Matches connections to literal addresses. Bytes pass untouched."),
    ports: z.array(RulePort).min(1).max(64).optional().describe("80 and 443 by default. `*` is every port."),
    protocol: z
      .enum(["HTTP", "TCP"])
      .optional()
      .describe("HTTP, with or without TLS, is inspected, and is the default for names. TCP passes untouched."),
    methods: z.array(Method).min(1).max(16).optional().describe("Any by default."),
    paths: z.array(PathPattern).min(1).max(64).optional().describe("Any by default. `*` stands for any characters."),
  }),
  [
    {
      holds: ({ host, cidr }) => (host === undefined) !== (cidr === undefined),
      rule: "has(self.host) != has(self.cidr)",
      message: "Set exactly one of host, cidr",
    },
    {
      holds: ({ cidr, protocol, methods, paths }) => !cidr || !(methods ?? paths ?? protocol === "HTTP"),
      rule: "!has(self.cidr) || !(has(self.methods) || has(self.paths) || has(self.protocol) && self.protocol == 'HTTP')",
      message: "A cidr rule passes bytes untouched. Remove methods, paths and protocol, or give a host instead",
    },
    {
      holds: ({ protocol, methods, paths }) => protocol !== "TCP" || !(methods ?? paths),
      rule: "!(has(self.protocol) && self.protocol == 'TCP') || !(has(self.methods) || has(self.paths))",
      message: "A TCP rule passes bytes untouched. Remove methods and paths, or remove protocol",
    },
  ],
);
export type NetworkRule = z.infer<typeof NetworkRule>;

/** A request may be held against every one of them, on a thread that a node's sandboxes share. */
const mostPaths = 512;

const Rules = withChecks(z.array(NetworkRule).max(256), [
  {
    holds: (rules) => rules.flatMap(({ paths = [] }) => paths).length <= mostPaths,
    rule: `self.map(rule, has(rule.paths) ? size(rule.paths) : 0).sum() <= ${mostPaths}`,
    message: `Use at most ${mostPaths} paths in all the rules together. A * can stand for many`,
  },
]);

export const Network = z.strictObject({
  allow: Rules.optional().describe("What no rule allows is denied."),
});
export type Network = z.infer<typeof Network>;

/** Where a guest asked to connect. `host` is the name that it looked up, or else a literal address. */
export interface Destination {
  host: string;
  port: number;
}
