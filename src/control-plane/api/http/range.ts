import type { FastifyReply } from "fastify";
import type { ByteRange, Guest, OpenedFile } from "../../../protocol/guest.ts";
import { hasCode } from "../../../resources/errors.ts";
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

/** Opens the part of a file that the request asks for. If there is no such part, the reply gets the file's size. */
export async function openRange(guest: Guest, path: string, reply: FastifyReply) {
  const { headers, ended } = reply.request;
  try {
    const range = parseRange(headers.range);
    return { range, ...(await guest.readFile({ path, range }, { signal: ended })) };
  } catch (error) {
    if (!hasCode(error, "invalid_range")) throw error;
    // Opened and not read, because `statFile` would give the size of a link. The end of the request closes it.
    const { head } = await guest.readFile({ path }, { signal: ended });
    reply.header("content-range", `bytes */${head.length}`);
    throw error;
  }
}

export function contentRange({ entry, start, length }: OpenedFile): string {
  return `bytes ${start}-${start + length - 1}/${entry.size}`;
}
