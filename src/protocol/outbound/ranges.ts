import ipaddr from "ipaddr.js";

/** Addresses that share a prefix. IPv4 is held as IPv6 maps it, so that the two spellings are one. */
export interface Range {
  prefix: bigint;
  bits: number;
}

const mappedBits = 96;

/** Takes a CIDR, or one address. It throws on anything else. */
export function parseRange(text: string): Range {
  const [address = "", length] = text.split("/");
  const bits = length === undefined ? 128 : Number(length) + (address.includes(":") ? 0 : mappedBits);
  return { prefix: addressValue(address) >> BigInt(128 - bits), bits };
}

export function addressValue(address: string): bigint {
  const { parts } = address.includes(":")
    ? ipaddr.IPv6.parse(address)
    : ipaddr.IPv4.parse(address).toIPv4MappedAddress();
  return parts.reduce((value, part) => (value << 16n) | BigInt(part), 0n);
}

export function isIpv4(value: bigint): boolean {
  return value >> 32n === 0xffffn;
}

/** An IPv6 range as wide as `::/0` holds no IPv4 address. */
export function inRange({ prefix, bits }: Range, value: bigint): boolean {
  return value >> BigInt(128 - bits) === prefix && (bits >= mappedBits || !isIpv4(value));
}
