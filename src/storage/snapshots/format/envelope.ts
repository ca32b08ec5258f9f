import { createHash } from "node:crypto";
import type { z } from "zod";
import { SpaceError } from "../../../resources/errors.ts";

const formatVersion = 1;
const magic = Buffer.from("SPCS");
const prefixBytes = 9;
const checksumBytes = 8;

export class Corruption extends SpaceError {
  constructor(
    readonly object: string,
    readonly fault: string,
  ) {
    super(
      "snapshot_corrupt",
      `The stored object ${object} ${fault}. Run "space snapshots verify", and rewind to a snapshot that is sound.`,
    );
  }
}

/** For `catch`, where damage is an answer and any other failure is not. */
export function asCorruption(error: unknown): Corruption {
  if (error instanceof Corruption) return error;
  throw error;
}

export function checksum(bytes: Uint8Array): Buffer {
  return createHash("sha256").update(bytes).digest().subarray(0, checksumBytes);
}

/** How every object begins. It is in the clear, and damage to it shows without a key. */
export function encodeEnvelope(header: object): Buffer {
  const json = Buffer.from(JSON.stringify(header));
  const covered = Buffer.concat([magic, Buffer.of(formatVersion, 0, 0, 0, 0), json]);
  covered.writeUInt32BE(json.length, 5);
  return Buffer.concat([covered, checksum(covered)]);
}

export function decodeEnvelope<Header>(
  object: string,
  bytes: Buffer,
  schema: z.ZodType<Header>,
): { header: Header; bodyOffset: number } {
  if (bytes.length < prefixBytes) throw new Corruption(object, "is cut short");
  const end = prefixBytes + bytes.readUInt32BE(5);
  // The checksum comes first, so that a flipped bit is never taken for a later version.
  if (!checksum(bytes.subarray(0, end)).equals(bytes.subarray(end, end + checksumBytes))) {
    throw new Corruption(object, "has a damaged header");
  }
  const version = bytes.readUInt8(4);
  if (version !== formatVersion) {
    throw new SpaceError(
      "snapshot_incompatible",
      `${object} is in snapshot format ${version}, and this release reads format ${formatVersion}. Upgrade SPACE.`,
    );
  }
  return { header: parseJson(object, bytes.subarray(prefixBytes, end), schema), bodyOffset: end + checksumBytes };
}

export function parseJson<Value>(object: string, bytes: Buffer, schema: z.ZodType<Value>): Value {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new Corruption(object, "does not hold what its name says");
  }
}
