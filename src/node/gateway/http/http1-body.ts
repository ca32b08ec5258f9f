import { ByteQueue } from "../../../protocol/byte-queue.ts";
import { awaitLine, parseField, readLines, takeLine, withoutReturn } from "./http1-read.ts";
import { CutError, MalformedError, type Body } from "./message.ts";
import type { Reader } from "./streams.ts";

/** A length in bytes, or how else a body ends. */
export type Framing = number | "chunked" | "close";

const chunkSizePattern = /^([0-9A-Fa-f]{1,12})[ \t]*(?:;.*)?$/;
const mostChunkLineBytes = 4096;

/** Calls `onWhole` once the last byte has been taken from the reader. */
export async function* readBody(reader: Reader, framing: Framing, onWhole: () => void): Body {
  if (framing === "chunked") yield* readChunks(reader);
  else if (framing === "close") for (let part; (part = await reader.some());) yield part;
  else {
    for (let leftBytes = framing; leftBytes > 0;) {
      const part = await reader.some(leftBytes);
      if (!part) throw new CutError();
      leftBytes -= part.length;
      yield part;
    }
  }
  onWhole();
}

/** Chunks that have come together go on as one, or each tiny one would cost a search for secrets and three writes. */
async function* readChunks(reader: Reader): Body {
  const ready = new ByteQueue();
  let leftBytes = 0;
  for (let isInChunk = false; ;) {
    if (leftBytes > 0 && reader.bytes.length > 0) {
      const part = reader.bytes.take(Math.min(leftBytes, reader.bytes.length));
      leftBytes -= part.length;
      ready.push(part);
      continue;
    }
    const taken = leftBytes > 0 ? undefined : takeLine(reader, mostChunkLineBytes);
    if (taken === undefined && ready.length > 0) yield ready.take(ready.length);
    else if (leftBytes > 0) {
      if (!(await reader.more())) throw new CutError();
    } else {
      const line = withoutReturn(taken ?? (await awaitLine(reader, mostChunkLineBytes)));
      if (isInChunk && line !== "") throw new MalformedError("a chunk is longer than it says");
      if (!isInChunk && (leftBytes = parseChunkSize(line)) === 0) break;
      isInChunk = !isInChunk;
    }
  }
  if (ready.length > 0) yield ready.take(ready.length);
  const trailers = (await readLines(reader, "trailers")).map(parseField);
  if (trailers.length > 0) yield trailers;
}

function parseChunkSize(line: string): number {
  const size = chunkSizePattern.exec(line)?.[1];
  if (size === undefined) throw new MalformedError("a chunk's size is not valid");
  return parseInt(size, 16);
}
