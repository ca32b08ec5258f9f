// Not node:http, which adds headers, knows a fixed list of methods, and runs pipelined requests all at once.
// No framing is passed on as it came: each message is parsed strictly and written anew, so two parsers cannot disagree.
import { CutError, MalformedError, mostHeadBytes, valuesOf, type Body, type Field } from "./message.ts";
import type { Reader } from "./streams.ts";

/** A length in bytes, or how else a body ends. */
export type Framing = number | "chunked" | "close";

export const tokenPattern = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const valuePattern = /^[\t\x20-\x7e\x80-\xff]*$/;
const chunkSizePattern = /^([0-9A-Fa-f]{1,12})[ \t]*(?:;.*)?$/;
const mostChunkLineBytes = 4096;

/** The next line, if all of it has come. Bytes before `from` are known to hold no line end. */
function takeLine({ bytes }: Reader, mostBytes: number, from = 0): string | undefined {
  // Small steps, since a look across chunks is a copy.
  for (let offset = from; offset < bytes.length; offset += 512) {
    const found = bytes.peek(512, offset).indexOf(0x0a);
    if (offset + (found < 0 ? Math.min(512, bytes.length - offset) : found) > mostBytes) {
      throw new MalformedError("its headers are too long");
    }
    if (found >= 0) return bytes.take(offset + found + 1).toString("latin1", 0, offset + found);
  }
  return undefined;
}

async function awaitLine(reader: Reader, mostBytes: number): Promise<string> {
  for (;;) {
    // Joined as they come, or a line that is sent byte by byte would be a long list to walk at each step.
    const searched = reader.bytes.length;
    reader.bytes.push(reader.bytes.take(searched));
    if (!(await reader.more())) throw new CutError();
    const line = takeLine(reader, mostBytes, searched);
    if (line !== undefined) return line;
  }
}

const withoutReturn = (line: string) => (line.endsWith("\r") ? line.slice(0, -1) : line);

/** The lines before the next empty one. A head may have empty lines before it, and trailers may not. */
export async function readLines(reader: Reader, part: "head" | "trailers"): Promise<string[]> {
  const lines: string[] = [];
  for (let leftBytes = mostHeadBytes; ;) {
    const raw = takeLine(reader, leftBytes) ?? (await awaitLine(reader, leftBytes));
    leftBytes -= raw.length + 1;
    const line = withoutReturn(raw);
    if (!valuePattern.test(line)) throw new MalformedError("a header holds a control character");
    if (line !== "") lines.push(line);
    else if (lines.length > 0 || part === "trailers") return lines;
  }
}

export function parseField(line: string): Field {
  const colon = line.indexOf(":");
  const name = line.slice(0, Math.max(colon, 0));
  if (!tokenPattern.test(name)) throw new MalformedError("a header's name is not valid");
  // Not trim(), which also takes the byte 0xa0.
  const isSpace = (index: number) => line[index] === " " || line[index] === "\t";
  let [start, end] = [colon + 1, line.length];
  while (isSpace(start)) start++;
  while (end > start && isSpace(end - 1)) end--;
  return [name, line.slice(start, end)];
}

/** Nothing, if the fields do not say. Whatever could be read in two ways is refused. */
export function framingOf(fields: Field[]): number | "chunked" | undefined {
  const codings = valuesOf(fields, "transfer-encoding");
  const lengths = valuesOf(fields, "content-length");
  if (codings.length + lengths.length > 1) throw new MalformedError("it states its length more than once");
  const [coding, length] = [codings[0], lengths[0]];
  if (coding !== undefined) {
    if (coding.toLowerCase() !== "chunked") throw new MalformedError("its Transfer-Encoding is not chunked");
    return "chunked";
  }
  if (length === undefined) return undefined;
  if (!/^\d{1,15}$/.test(length)) throw new MalformedError("its Content-Length is not a number");
  return Number(length);
}

/** Calls `onWhole` once the last byte has been taken from the reader. */
export async function* readBody(reader: Reader, framing: Framing, onWhole: () => void): Body {
  if (framing === "close") {
    for (let chunk; (chunk = await reader.some());) yield chunk;
    onWhole();
    return;
  }
  let leftBytes = framing === "chunked" ? await readChunkSize(reader) : framing;
  while (leftBytes > 0) {
    const chunk = await reader.some(leftBytes);
    if (!chunk) throw new CutError();
    leftBytes -= chunk.length;
    yield chunk;
    if (leftBytes === 0 && framing === "chunked") {
      if ((await readChunkLine(reader)) !== "") throw new MalformedError("a chunk is longer than it says");
      leftBytes = await readChunkSize(reader);
    }
  }
  const trailers = framing === "chunked" ? (await readLines(reader, "trailers")).map(parseField) : [];
  if (trailers.length > 0) yield trailers;
  onWhole();
}

async function readChunkLine(reader: Reader): Promise<string> {
  return withoutReturn(takeLine(reader, mostChunkLineBytes) ?? (await awaitLine(reader, mostChunkLineBytes)));
}

async function readChunkSize(reader: Reader): Promise<number> {
  const size = chunkSizePattern.exec(await readChunkLine(reader))?.[1];
  if (size === undefined) throw new MalformedError("a chunk's size is not valid");
  return parseInt(size, 16);
}
