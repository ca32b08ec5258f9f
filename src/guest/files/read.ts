import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import type { ByteRange, OpenedFile } from "../../protocol/guest.ts";
import type { Chunk, Streamed } from "../../protocol/rpc/service.ts";
import { SpaceError } from "../../resources/errors.ts";
import { pathToBytes } from "../../resources/file-name.ts";
import { describeFile } from "./entries.ts";

const chunkBytes = 256 * 1024;
const largestGeneratedBytes = 8 * 1024 * 1024;

export function openForReading(
  path: string,
  range: ByteRange | undefined,
  signal: AbortSignal,
): Streamed<OpenedFile, Chunk> {
  signal.throwIfAborted();
  // Opening a FIFO would otherwise block the daemon until it had a writer.
  const fd = openSync(pathToBytes(path), constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  // The signal aborts at the end of every call, whether or not the items were read.
  signal.addEventListener("abort", () => closeSync(fd));

  const stats = fstatSync(fd);
  if (!stats.isFile())
    throw new SpaceError("not_a_file", `${path} is not a regular file. List it, or fetch it as an archive.`);
  // The files of /proc and /sys occupy no blocks, and do not know their size until they are read.
  const generated = stats.blocks === 0 && stats.size <= 4096 ? readWhole(fd, path) : undefined;
  const entry = { ...describeFile(path, stats), size: generated?.length ?? stats.size };
  const { start, end } = select(range, entry.size);

  // eslint-disable-next-line @typescript-eslint/require-await -- reads from the page cache beat the thread pool fivefold.
  async function* items(): AsyncGenerator<Chunk> {
    for (let at = start; at < end;) {
      signal.throwIfAborted();
      const length = Math.min(chunkBytes, end - at);
      const data = generated?.subarray(at, at + length) ?? readAt(fd, at, length);
      if (data.length === 0) throw new SpaceError("invalid_range", `${path} shrank while it was being read.`);
      at += data.length;
      yield { data };
    }
  }
  return { head: { entry, start, length: end - start }, items: items() };
}

function readWhole(fd: number, path: string): Buffer {
  const chunks: Buffer[] = [];
  for (let at = 0; at <= largestGeneratedBytes; at += chunkBytes) {
    const chunk = readAt(fd, at, chunkBytes);
    chunks.push(chunk);
    if (chunk.length < chunkBytes) return Buffer.concat(chunks);
  }
  throw new SpaceError("too_large", `The kernel generates more than 8 MiB for ${path}. Read it with a command.`);
}

function readAt(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  let filled = 0;
  for (let count = 1; count > 0 && filled < length; filled += count) {
    count = readSync(fd, buffer, filled, length - filled, position + filled);
  }
  return buffer.subarray(0, filled);
}

function select(range: ByteRange | undefined, size: number): { start: number; end: number } {
  if (!range) return { start: 0, end: size };
  const start = "suffix" in range ? Math.max(size - range.suffix, 0) : range.start;
  const end = "suffix" in range ? size : Math.min((range.end ?? size) + 1, size);
  if (start >= end) throw new SpaceError("invalid_range", `The range lies outside the file, which has ${size} bytes.`);
  return { start, end };
}
