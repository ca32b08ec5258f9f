import { z } from "zod";
import { EngineName } from "./isolation.ts";
import { Size } from "./size.ts";

export const SnapshotId = z.string().regex(/^[a-z0-9-]{1,40}$/, "Use the id of one of the session's snapshots");

export const SnapshotLabel = z.string().min(1).max(200);

/** A place in a session's history. At most one field is set. */
export const pointInTime = {
  snapshot: SnapshotId.optional().describe("The id of a snapshot."),
  at: z.iso.datetime({ offset: true }).optional().describe("The newest snapshot at or before this time."),
  diskOnly: z
    .boolean()
    .optional()
    .describe("Boot afresh on the snapshot's disk, without its memory and processes. gVisor cannot do that."),
};

export interface PointInTime {
  snapshot?: string | undefined;
  at?: string | undefined;
}

export const Digest = z.string().regex(/^[0-9a-f]{64}$/);

/** The SHA-256 of each read-only file that a guest runs on. */
const ImageDigests = z.object({ kernel: Digest, initramfs: Digest, tools: Digest, root: Digest });
export type ImageDigests = z.infer<typeof ImageDigests>;

/** What it takes to load a snapshot. */
export const SnapshotNeeds = z.object({
  engine: EngineName,
  vmmVersion: z.string(),
  cpu: z.string().describe("The CPU that the guest saw."),
  format: z.string().describe("Memory loads only on an engine whose `snapshotFormat` is the same."),
  size: Size,
  images: ImageDigests,
  privateRoot: z.boolean().optional().describe("`images.root` is among its tenant's own images."),
});
export type SnapshotNeeds = z.infer<typeof SnapshotNeeds>;

export const SnapshotCause = z.enum(["Rolling", "Manual", "Pause", "Idle", "Move", "Seal", "Fork", "Rewind"]);
export type SnapshotCause = z.infer<typeof SnapshotCause>;

export const SnapshotInfo = z.object({
  id: SnapshotId,
  parent: SnapshotId.nullable().describe(
    "The snapshot that it carries on from. That may be gone, or another session's.",
  ),
  createdAt: z.string(),
  durable: z.boolean().describe("It is whole in the blob store. No other snapshot is listed."),
  storedBytes: z.int().describe("What it added to the blob store."),
  label: z.string().nullable().describe("A snapshot with a label never expires."),
  cause: SnapshotCause,
  diskOnly: z.boolean().describe("It holds no memory, so the guest boots afresh."),
  needs: SnapshotNeeds,
});
export type SnapshotInfo = z.infer<typeof SnapshotInfo>;

export const VerifyReport = z.object({
  snapshots: z.int().describe("How many were checked."),
  checkedBytes: z.int(),
  problems: z.array(
    z.object({
      object: z.string().describe("Its name in the blob store."),
      message: z.string(),
      snapshots: z.array(SnapshotId).describe("Up to 100 of those that cannot be restored because of it."),
    }),
  ),
});
export type VerifyReport = z.infer<typeof VerifyReport>;
