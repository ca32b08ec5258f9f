import { z } from "zod";
import { Digest, SnapshotCause, SnapshotNeeds } from "../../../resources/snapshot.ts";
import type { DataKey } from "../../keys/keys.ts";
import type { FileName, Snapshot } from "../repository.ts";
import { checksum, decodeEnvelope, encodeEnvelope, parseJson } from "./envelope.ts";
import { entryName, hashedName, snapshotId, type Slot } from "./names.ts";
import { Ref } from "./nodes.ts";
import { seal, unseal } from "./sealing.ts";

export const fileNames = ["state", "memory", "disk"] as const satisfies FileName[];

const StoredFile = z.object({
  sizeBytes: z.int(),
  /** Absent if it is all zeros. */
  root: Ref.optional(),
  /** The page at which the next survey for folding begins. */
  surveyFrom: z.int(),
});
export type StoredFile = z.infer<typeof StoredFile>;

const Files = z.partialRecord(z.enum(fileNames), StoredFile);
export type Files = z.infer<typeof Files>;

/** Which files a snapshot has, as far as collection must know without opening it. Copies share it. */
const Content = z.object({
  /** The upload that made them. */
  id: z.string(),
  /** They use every frame of that upload, and otherwise only frames that this content uses. */
  parent: z.string().optional(),
  /** The pseudo-session that they descend from. */
  base: z.string().optional(),
});
export type Content = z.infer<typeof Content>;

const link = {
  run: z.int(),
  /** The `digestOf` the entry before it. */
  follows: z.string(),
};

const SnapshotHeader = z.object({
  kind: z.literal("snapshot"),
  ...link,
  createdMs: z.number(),
  labelled: z.boolean(),
  packBytes: z.int(),
  images: z.array(Digest),
  content: Content,
});
export type SnapshotHeader = z.infer<typeof SnapshotHeader>;

const Header = z.discriminatedUnion("kind", [z.object({ kind: z.literal("claim"), ...link }), SnapshotHeader]);
export type Header = z.infer<typeof Header>;

/** No snapshot's entry is as short, so a listing tells claims from snapshots. */
export const longestClaimBytes = 128;

const Body = z.object({
  parent: z.string().nullable(),
  cause: SnapshotCause,
  label: z.string().optional(),
  needs: SnapshotNeeds,
  defaults: z.object({ user: z.string(), workdir: z.string().optional(), env: z.record(z.string(), z.string()) }),
  files: Files,
  /** The files of `content.parent`, which a writer goes on from if it never hears that this entry landed. */
  parentFiles: Files.optional(),
  /** How many commits these files are from their first. */
  generation: z.int(),
  /** The run whose VM this is a snapshot of. A fork or a rewind has `requestId` instead. */
  takenInRun: z.int().optional(),
  requestId: z.string().optional(),
});
export type Body = z.infer<typeof Body>;

export interface Entry<Kind extends Header = Header> extends Slot {
  header: Kind;
  bytes: Buffer;
  bodyOffset: number;
}

export interface OpenEntry extends Entry<SnapshotHeader> {
  body: Body;
}

export const digestOf = (bytes: Buffer) => checksum(bytes).toString("hex");

export function isSnapshot(entry: Entry): entry is Entry<SnapshotHeader> {
  return entry.header.kind === "snapshot";
}

export function decodeEntry({ session, seq }: Slot, bytes: Buffer): Entry {
  return { session, seq, bytes, ...decodeEnvelope(entryName({ session, seq }), bytes, Header) };
}

export function encodeClaim(run: number, follows: string): Buffer {
  return encodeEnvelope({ kind: "claim", run, follows } satisfies Header);
}

export async function sealEntry(
  key: DataKey,
  slot: Slot,
  clear: Omit<SnapshotHeader, "kind" | "labelled" | "images">,
  unchecked: Body,
): Promise<OpenEntry> {
  // Checked on the way in, since an entry that cannot be read back would be a lost snapshot.
  const body = Body.parse(unchecked);
  const images = [...new Set(Object.values(body.needs.images))];
  const header = SnapshotHeader.parse({ ...clear, kind: "snapshot", labelled: body.label !== undefined, images });
  const envelope = encodeEnvelope(header);
  const box = await seal(key, { object: entryName(slot), context: envelope }, Buffer.from(JSON.stringify(body)));
  return { ...slot, header, body, bytes: Buffer.concat([envelope, box]), bodyOffset: envelope.length };
}

export async function openEntry(key: DataKey, entry: Entry<SnapshotHeader>): Promise<OpenEntry> {
  const { bytes, bodyOffset } = entry;
  const object = entryName(entry);
  const plain = await unseal(key, { object, context: bytes.subarray(0, bodyOffset) }, bytes.subarray(bodyOffset));
  return { ...entry, body: parseJson(object, plain, Body) };
}

export function toSnapshot(entry: OpenEntry): Snapshot {
  const { session, header, body } = entry;
  return {
    session,
    info: {
      id: snapshotId(entry),
      parent: body.parent,
      createdAt: new Date(header.createdMs).toISOString(),
      durable: true,
      storedBytes: header.packBytes + entry.bytes.length,
      label: body.label ?? null,
      cause: body.cause,
      diskOnly: !body.files.memory,
      needs: body.needs,
    },
    defaults: body.defaults,
    contentId: hashedName(header.content.id),
    fileBytes: Object.fromEntries(Object.entries(body.files).map(([file, { sizeBytes }]) => [file, sizeBytes])),
  };
}
