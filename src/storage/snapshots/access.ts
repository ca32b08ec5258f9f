import type { BlobStore } from "../blobs/blobs.ts";
import type { DataKey } from "../keys/keys.ts";

/** One tenant's part of the store, opened for one operation. */
export interface Access {
  blobs: BlobStore;
  tenant: string;
  key: DataKey;
}
