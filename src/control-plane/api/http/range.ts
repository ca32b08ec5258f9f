import type { ByteRange, OpenedFile } from "../../../protocol/guest.ts";
import { fieldError } from "../services/validation.ts";

/** One range of bytes. As RFC 9110 allows, other units and lists of ranges are ignored, and the whole file is sent. */
export function parseRange(header: string | undefined): ByteRange | undefined {
  if (header === undefined || !/^bytes=[^,]*$/i.test(header)) return undefined;
  const [, first, last] = /^bytes=(\d+)?-(\d+)?$/i.exec(header) ?? [];
  const [start, end] = [first, last].map((digits) =>
    digits === undefined ? undefined : Math.min(Number(digits), Number.MAX_SAFE_INTEGER),
  );
  if (start === undefined && end) return { suffix: end };
  if (start !== undefined && start <= (end ?? start)) return { start, end };
  throw fieldError("invalid_range", "Range", "Use bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT.");
}

export function contentRange({ entry, start, length }: OpenedFile): string {
  return `bytes ${start}-${start + length - 1}/${entry.size}`;
}
