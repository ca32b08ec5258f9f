// Not node:http, which adds headers, knows a fixed list of methods, and runs pipelined requests all at once.
// No framing is passed on as it came: each message is parsed strictly and written anew, so two parsers cannot disagree.
import { CutError, MalformedError, mostHeadBytes, valuesOf, type Field } from "./message.ts";
import type { Reader } from "./streams.ts";

export const tokenPattern = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const valuePattern = /^[\t\x20-\x7e\x80-\xff]*$/;

/** The next line, if all of it has come. Bytes before `from` are known to hold no line end. */
export function takeLine({ bytes }: Reader, mostBytes: number, from = 0): string | undefined {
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

export async function awaitLine(reader: Reader, mostBytes: number): Promise<string> {
  for (;;) {
    // Joined as they come, or a line that is sent byte by byte would be a long list to walk at each step.
    const searched = reader.bytes.length;
    reader.bytes.push(reader.bytes.take(searched));
    if (!(await reader.more())) throw new CutError();
    const line = takeLine(reader, mostBytes, searched);
    if (line !== undefined) return line;
  }
}

export const withoutReturn = (line: string) => (line.endsWith("\r") ? line.slice(0, -1) : line);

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
