import { createHmac, hkdfSync, timingSafeEqual } from "node:crypto";

// A token fits in one DNS label. It is 39 bytes, written in base 36:
// format (1), uid (16), port (2), expiry in seconds (4), and the start of an HMAC-SHA256 of those (16).

export type PreviewKind = "sandbox" | "session";

/** What a token lets its holder reach. */
export interface Grant {
  kind: PreviewKind;
  uid: string;
  port: number;
  expiresAtMs: number;
}

/** The version, 1, and the kind. */
const formats = { sandbox: 0x10, session: 0x11 };
const grantBytes = 23;
const macBytes = 16;
const tokenLength = 61;
const tokenShape = new RegExp(`^[0-9a-z]{${tokenLength}}$`);

export function looksLikeToken(text: string | undefined): text is string {
  return text !== undefined && tokenShape.test(text);
}

export function previewKeyFrom(signingKey: Buffer): Buffer {
  return Buffer.from(hkdfSync("sha256", signingKey, "", "space previews 1", 32));
}

export function signGrant(key: Buffer, { kind, uid, port, expiresAtMs }: Grant): string {
  const grant = Buffer.alloc(grantBytes);
  grant.writeUInt8(formats[kind]);
  if (grant.write(uid.replaceAll("-", ""), 1, "hex") !== 16) throw new Error(`The uid ${uid} is not a UUID.`);
  grant.writeUInt16BE(port, 17);
  grant.writeUInt32BE(Math.floor(expiresAtMs / 1000), 19);
  const signed = Buffer.concat([grant, macOf(key, grant)]);
  return BigInt(`0x${signed.toString("hex")}`)
    .toString(36)
    .padStart(tokenLength, "0");
}

/** Undefined unless `key` signed it. It may have expired. */
export function readGrant(key: Buffer, token: string): Grant | undefined {
  if (!looksLikeToken(token)) return undefined;
  const number = Array.from(token).reduce((sum, digit) => sum * 36n + BigInt(parseInt(digit, 36)), 0n);
  const hexLength = 2 * (grantBytes + macBytes);
  const hex = number.toString(16).padStart(hexLength, "0");
  if (hex.length > hexLength) return undefined;
  const signed = Buffer.from(hex, "hex");
  const grant = signed.subarray(0, grantBytes);
  if (!timingSafeEqual(signed.subarray(grantBytes), macOf(key, grant))) return undefined;

  const kind = (["sandbox", "session"] as const).find((each) => formats[each] === grant.readUInt8());
  const uid = grant.toString("hex", 1, 17).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  return kind && { kind, uid, port: grant.readUInt16BE(17), expiresAtMs: grant.readUInt32BE(19) * 1000 };
}

function macOf(key: Buffer, grant: Buffer): Buffer {
  return createHmac("sha256", key).update(grant).digest().subarray(0, macBytes);
}
