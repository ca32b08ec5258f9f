import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import type { DataKey } from "../keys.ts";
import { unavailable } from "../provider.ts";

const nonceBytes = 12;
const authTagLength = 16;

const purpose = (tenant: string) => Buffer.from(`space data key of ${tenant}`);

/** AES-256-GCM, as nonce, ciphertext and tag in base64. */
export function wrapLocally(key: Buffer, tenant: string, dataKey: DataKey): string {
  const nonce = randomBytes(nonceBytes);
  const cipher = createCipheriv("aes-256-gcm", key, nonce, { authTagLength }).setAAD(purpose(tenant));
  return Buffer.concat([nonce, cipher.update(dataKey), cipher.final(), cipher.getAuthTag()]).toString("base64");
}

export function unwrapLocally(key: Buffer, tenant: string, ciphertext: string): DataKey {
  const bytes = Buffer.from(ciphertext, "base64");
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, nonceBytes), { authTagLength });
    decipher.setAAD(purpose(tenant)).setAuthTag(bytes.subarray(-authTagLength));
    return Buffer.concat([decipher.update(bytes.subarray(nonceBytes, -authTagLength)), decipher.final()]);
  } catch (cause) {
    throw unavailable(`The wrapped data key is damaged, or is not that of ${tenant}. Restore it from a backup.`, cause);
  }
}
