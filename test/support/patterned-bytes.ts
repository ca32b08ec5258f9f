import { createCipheriv } from "node:crypto";

/** Bytes that look random, and are the same for the same seed. */
export function patternedBytes(length: number, seed: number): Buffer {
  const key = Buffer.alloc(16);
  key.writeUInt32BE(seed);
  return createCipheriv("aes-128-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(length));
}
