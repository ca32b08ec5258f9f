import { SpaceError } from "../../../resources/errors.ts";
import { bytesToPath, pathToBytes } from "../../../resources/file-name.ts";

export const blockBytes = 512;

/** Names are spelt as resources/file-name.ts describes, so that those which are not UTF-8 survive. */
export interface Header {
  name: string;
  /** A value of `typeFlags`, or another that tar defines. */
  type: string;
  mode: number;
  size: number;
  modifiedSeconds: number;
  linkTarget: string;
}

export const typeFlags = {
  file: "0",
  hardLink: "1",
  symlink: "2",
  directory: "5",
  longLinkTarget: "K",
  longName: "L",
  pax: "x",
  paxGlobal: "g",
} as const;

/** Where each field starts and ends. */
const layout = {
  name: [0, 100],
  mode: [100, 108],
  uid: [108, 116],
  gid: [116, 124],
  size: [124, 136],
  modified: [136, 148],
  checksum: [148, 156],
  type: [156, 157],
  linkTarget: [157, 257],
  magic: [257, 265],
  prefix: [345, 500],
} as const;

const field = (block: Buffer, name: keyof typeof layout) => block.subarray(...layout[name]);

export function paddingAfter(size: number): number {
  return (blockBytes - (size % blockBytes)) % blockBytes;
}

export function invalidArchive(why: string): SpaceError {
  return new SpaceError("invalid_archive", `Refused the sandbox's archive: ${why}.`);
}

/** In GNU's format, whose long names are plain bytes. */
export function encodeHeader(header: Header): Buffer {
  const block = Buffer.alloc(blockBytes);
  const [name, linkTarget] = [pathToBytes(header.name), pathToBytes(header.linkTarget)];
  name.copy(field(block, "name"));
  linkTarget.copy(field(block, "linkTarget"));
  writeNumber(field(block, "mode"), header.mode);
  writeNumber(field(block, "uid"), 0);
  writeNumber(field(block, "gid"), 0);
  writeNumber(field(block, "size"), header.size);
  writeNumber(field(block, "modified"), Math.max(header.modifiedSeconds, 0));
  field(block, "type").write(header.type);
  field(block, "magic").write("ustar  ");
  writeNumber(field(block, "checksum"), checksumOf(block));
  return Buffer.concat([
    ...overflow(typeFlags.longName, name),
    ...overflow(typeFlags.longLinkTarget, linkTarget),
    block,
  ]);
}

function overflow(type: string, value: Buffer): Buffer[] {
  if (value.length <= 100) return [];
  const size = value.length + 1;
  const header = encodeHeader({ name: "././@LongLink", type, mode: 0, size, modifiedSeconds: 0, linkTarget: "" });
  return [header, value, Buffer.alloc(1 + paddingAfter(size))];
}

export function decodeHeader(block: Buffer): Header {
  if (readNumber(field(block, "checksum")) !== checksumOf(block)) throw invalidArchive("a header is corrupt");
  const isPosix = field(block, "magic").toString("latin1").startsWith("ustar\0");
  const prefix = isPosix ? readText(field(block, "prefix")) : "";
  return {
    name: (prefix && `${prefix}/`) + readText(field(block, "name")),
    type: readText(field(block, "type")) || typeFlags.file,
    mode: readNumber(field(block, "mode")),
    size: readNumber(field(block, "size")),
    modifiedSeconds: readNumber(field(block, "modified")),
    linkTarget: readText(field(block, "linkTarget")),
  };
}

export function readText(bytes: Buffer): string {
  const end = bytes.indexOf(0);
  return bytesToPath(end === -1 ? bytes : bytes.subarray(0, end));
}

/** The checksum's own field counts as spaces. */
function checksumOf(block: Buffer): number {
  const [start, end] = layout.checksum;
  return block.reduce((sum, byte, at) => sum + (at >= start && at < end ? 0x20 : byte), 0);
}

/** Octal where that fits, and otherwise binary, which a set top bit marks. */
function writeNumber(into: Buffer, value: number): void {
  const octal = value.toString(8).padStart(into.length - 1, "0");
  if (octal.length < into.length) into.write(octal);
  else into.fill(0x80, 0, 1).writeBigUInt64BE(BigInt(value), into.length - 8);
}

/** What is negative or malformed reads as 0. */
function readNumber(bytes: Buffer): number {
  if (bytes[0] === 0x80) return bytes.subarray(1).reduce((value, byte) => value * 256 + byte, 0);
  return Math.max(parseInt(bytes.toString("latin1"), 8) || 0, 0);
}
