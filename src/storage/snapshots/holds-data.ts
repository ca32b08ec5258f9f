import type { BlobStore } from "../blobs/blobs.ts";
import { longestClaimBytes } from "./format/entry.ts";
import { isBase, logsFolder, tenantFolder } from "./format/names.ts";

export async function holdsSealed(blobs: BlobStore, tenant: string): Promise<boolean> {
  for await (const { sizeBytes } of blobs.list({ prefix: tenantFolder(tenant) })) {
    if (sizeBytes > longestClaimBytes) return true;
  }
  return false;
}

/** Whether a tenant has anything sealed, or a session that may seal something. A retired base's claim stays for ever. */
export async function holdsData(blobs: BlobStore, tenant: string): Promise<boolean> {
  const logs = logsFolder(tenant);
  for await (const { name, sizeBytes } of blobs.list({ prefix: tenantFolder(tenant) })) {
    const isBaseClaim = name.startsWith(logs) && isBase(name.slice(logs.length)) && sizeBytes <= longestClaimBytes;
    if (!isBaseClaim) return true;
  }
  return false;
}
