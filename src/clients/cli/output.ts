import type { Writable } from "node:stream";
import { errnoOf } from "../../resources/errors.ts";
import { Interrupted } from "./interruption.ts";

/** Settles once the system has taken the data, which gives backpressure and lets the process exit right after. */
export function write(stream: Writable, data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    stream.write(data, (error) => {
      if (error) reject(errnoOf(error) === "EPIPE" ? new Interrupted("SIGPIPE") : error);
      else resolve();
    });
  });
}

/** A message may quote a guest, which must not get to steer the terminal with it. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]/gu, "\ufffd");
}

export function print(text: string): Promise<void> {
  return write(process.stdout, `${printable(text)}\n`);
}

export function printJson(value: unknown): Promise<void> {
  return write(process.stdout, `${toJson(value, 2)}\n`);
}

/** `JSON.stringify` leaves DEL and the C1 controls as they are, and some terminals obey those. */
export function toJson(value: unknown, indent = 0): string {
  const escape = (control: string) => `\\u00${control.charCodeAt(0).toString(16)}`;
  return JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, escape);
}

export function warn(message: string): void {
  process.stderr.write(`space: ${printable(message)}\n`);
}
