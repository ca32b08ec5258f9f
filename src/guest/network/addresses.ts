/** Without one of each family beside loopback, `getaddrinfo` takes the guest to be offline. */
export const guestAddresses = ["198.18.0.1", "fd73:7061:6365::1"];

/** Where a server may be bound, the likeliest first. The third is the address of the guest's own hostname. */
export const serverAddresses = ["127.0.0.1", "::1", "127.0.1.1", ...guestAddresses];

export const resolverAddress = "127.0.0.53";

/** The rest of 198.18.0.0/15, which is set aside for benchmarks, stands for names. */
export const syntheticAddressCount = 2 ** 17 - 512;

export function syntheticAddress(index: number): string {
  const offset = index + 256;
  return `198.${18 + (offset >> 16)}.${(offset >> 8) & 0xff}.${offset & 0xff}`;
}
