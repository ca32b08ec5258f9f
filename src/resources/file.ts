import { z } from "zod";
import { ArgumentText } from "./command.ts";

/** A path in a guest, spelt as file-name.ts describes. A relative one starts at the template's workdir. */
export const GuestPath = ArgumentText.min(1).max(4095);

export const FileEntry = z.object({
  name: z.string().max(255),
  path: z.string().max(8192),
  type: z.enum(["file", "directory", "symlink", "other"]),
  size: z.int().min(0),
  mode: z
    .string()
    .regex(/^[0-7]{4}$/)
    .describe("Permissions in octal, such as 0644."),
  uid: z.int(),
  gid: z.int(),
  modifiedAt: z.string().max(32),
  target: z.string().max(4096).optional().describe("Where a symbolic link points."),
});
export type FileEntry = z.infer<typeof FileEntry>;

export const longestListing = 10_000;

export const FileList = z.object({
  items: z.array(FileEntry).max(longestListing),
  next: z.string().max(512).nullable().describe("Pass it as `after` to get the next page."),
});
export type FileList = z.infer<typeof FileList>;

export const FileEvent = z.object({
  type: z.enum(["created", "modified", "removed"]).describe("A rename is `removed`, then `created`."),
  path: z.string().max(8192),
});
export type FileEvent = z.infer<typeof FileEvent>;
