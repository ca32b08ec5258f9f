import type { Body } from "../gateway/http/message.ts";
import { EchoError } from "./echo-error.ts";

/** A little over the best that deflate can do. */
const mostRatio = 1100;
const freeBytes = 16 * 1024 * 1024;

/** Bounds the work of decoding one body, of which a few bytes of Brotli could ask for hours. */
export class Expansion {
  codedBytes = 0;
  plainBytes = 0;

  get isTooGreat(): boolean {
    return this.plainBytes > freeBytes + mostRatio * this.codedBytes;
  }

  check(): void {
    if (this.isTooGreat) throw new EchoError("it expands too far to be searched for secrets.");
  }

  async *counting(body: Body, side: "codedBytes" | "plainBytes"): Body {
    for await (const part of body) {
      if (Buffer.isBuffer(part)) this[side] += part.length;
      this.check();
      yield part;
    }
  }
}
