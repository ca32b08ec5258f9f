import { createHmac, randomBytes } from "node:crypto";
import { revoked, unavailable, type KeyProvider } from "../provider.ts";
import { unwrapLocally, wrapLocally } from "./local-wrap.ts";
import type { Source } from "./sources.ts";

const keyLine = /^[A-Za-z0-9+/]{43}=$/;

/** The contents of a key file with one new key. */
export function generateKeyList(): string {
  return `${randomBytes(32).toString("base64")}\n`;
}

/** Keys of 32 bytes in base64, one on each line, from a file or a Secret. The first wraps, and all unwrap. */
export function keyListProvider(source: Source): KeyProvider {
  async function readKeys(signal: AbortSignal): Promise<[Buffer, ...Buffer[]]> {
    const text = await source.read(signal);
    if (text === undefined) throw revoked(`The key's ${source.name} is gone. Put it back.`);
    const lines = text.trim().split(/\s+/);
    const [newest, ...older] = lines.map((line) => Buffer.from(line, "base64"));
    // It may be half written, so what it lacks proves nothing.
    if (!newest || !lines.every((line) => keyLine.test(line))) {
      throw unavailable(`The key's ${source.name} must hold 32 bytes in base64 on each line.`);
    }
    return [newest, ...older];
  }

  return {
    async wrap(tenant, dataKey, signal) {
      const [newest] = await readKeys(signal);
      return { keyVersion: fingerprint(newest), ciphertext: wrapLocally(newest, tenant, dataKey) };
    },
    async unwrap(tenant, { keyVersion, ciphertext }, signal) {
      const key = (await readKeys(signal)).find((each) => fingerprint(each) === keyVersion);
      if (!key) throw revoked(`The key's ${source.name} holds another key now. Put the old one back, on any line.`);
      return unwrapLocally(key, tenant, ciphertext);
    },
  };
}

function fingerprint(key: Buffer): string {
  return createHmac("sha256", key).update("space key fingerprint").digest("hex").slice(0, 16);
}
