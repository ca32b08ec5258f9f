import type { Writable } from "node:stream";
import type { Framing } from "./http1-body.ts";
import { CutError, MalformedError, type Body, type Field } from "./message.ts";
import { drained, write } from "./streams.ts";

export const chunked: Field = ["Transfer-Encoding", "chunked"];

export function writeHead(stream: Writable, firstLine: string, fields: Field[]): void {
  let head = `${firstLine}\r\n`;
  for (const [name, value] of fields) {
    if (/[\r\n\0]/.test(name + value)) throw new MalformedError("a header holds a line break");
    head += `${name}: ${value}\r\n`;
  }
  write(stream, `${head}\r\n`);
}

/** It throws, and leaves the message unfinished, if the body is cut or is not as long as `framing` says. */
export async function writeBody(stream: Writable, body: Body, framing: Framing): Promise<void> {
  let trailers: Field[] = [];
  let sentBytes = 0;
  for await (const part of body) {
    if (Array.isArray(part)) trailers = part;
    else if (part.length > 0) {
      sentBytes += part.length;
      if (typeof framing === "number" && sentBytes > framing) throw new MalformedError("its body is too long");
      if (framing === "chunked") write(stream, `${part.length.toString(16)}\r\n`);
      write(stream, part);
      if (framing === "chunked") write(stream, "\r\n");
      if (stream.writableNeedDrain) await drained(stream);
    }
  }
  if (framing === "chunked") writeHead(stream, "0", trailers);
  else if (framing !== "close" && sentBytes < framing) throw new CutError();
}
