import { addressValue, inRange, isIpv4, parseRange, type Range } from "./ranges.ts";

/** The first that holds an address names it. The ranges for documentation count as public. */
const closedRanges = {
  "cloud metadata": [
    "169.254.169.254",
    "169.254.170.2", // Amazon ECS
    "169.254.170.23", // Amazon EKS
    "169.254.169.252", // Google GKE
    "169.254.0.23", // Tencent
    "169.254.42.42", // Scaleway
    "100.100.100.200", // Alibaba
    "168.63.129.16", // Azure
    "192.0.0.192", // Oracle
    "fd00:ec2::254",
    "fd00:ec2::23",
    "fd20:ce::254", // Google
    "fd00:c1::a9fe:a9fe", // Oracle
    "fd00:42::42", // Scaleway
    "fe80::a9fe:a9fe", // OpenStack
  ],
  loopback: ["127.0.0.0/8", "::1"],
  unspecified: ["0.0.0.0/8", "::"],
  private: ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10"],
  "link-local": ["169.254.0.0/16", "fe80::/10"],
  multicast: ["224.0.0.0/4", "ff00::/8"],
  reserved: ["192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "240.0.0.0/4", "2001::/23"],
};
export type AddressKind = keyof typeof closedRanges | "local";

const closed = (Object.keys(closedRanges) as (keyof typeof closedRanges)[]).flatMap((kind) =>
  closedRanges[kind].map((text) => ({ kind, range: parseRange(text) })),
);

const nat64 = parseRange("64:ff9b::/96");
const publicIpv6 = [parseRange("2000::/3"), nat64];

/** Ranges whose addresses stand for an IPv4 address, and where each keeps it. */
const carriers: [Range, (value: bigint) => bigint][] = [
  [nat64, (value) => value],
  [parseRange("64:ff9b:1::/48"), (value) => value],
  [parseRange("::/96"), (value) => value],
  [parseRange("::ffff:0:0:0/96"), (value) => value],
  [parseRange("2002::/16"), (value) => value >> 80n], // 6to4
  [parseRange("2001::/32"), (value) => ~value], // Teredo
];

/** Says what kind of address it is if it must not be dialled. */
export type Guard = (address: string) => AddressKind | undefined;

/** `own` are this machine's addresses. A public one would reach its services from behind its firewall. */
export function createGuard(opened: string[], own: string[] = []): Guard {
  const openings = opened.map(parseRange);
  const ownValues = new Set(own.map(addressValue));

  function refusal(value: bigint): AddressKind | undefined {
    const kind = kindOf(value) ?? (ownValues.has(value) ? "local" : undefined);
    // Whoever opens a wide range is not thinking of the metadata service in it.
    const opens = (range: Range) => inRange(range, value) && (kind !== "cloud metadata" || range.bits === 128);
    return kind && !openings.some(opens) ? kind : undefined;
  }

  return (address) => {
    const value = addressValue(address);
    const carried = carriedIpv4(value);
    return (carried === undefined ? undefined : refusal(carried)) ?? refusal(value);
  };
}

function kindOf(value: bigint): AddressKind | undefined {
  const kind = closed.find(({ range }) => inRange(range, value))?.kind;
  return kind ?? (isIpv4(value) || publicIpv6.some((range) => inRange(range, value)) ? undefined : "reserved");
}

function carriedIpv4(value: bigint): bigint | undefined {
  // `::` and `::1` lie in `::/96`, but are addresses of their own.
  const extract = value > 1n ? carriers.find(([range]) => inRange(range, value))?.[1] : undefined;
  return extract && (0xffffn << 32n) | BigInt.asUintN(32, extract(value));
}
