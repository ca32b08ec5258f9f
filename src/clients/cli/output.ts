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
  return write(process.stdout, `${JSON.stringify(value, null, 2)}\n`);
}

export function warn(message: string): void {
  process.stderr.write(`space: ${printable(message)}\n`);
}
