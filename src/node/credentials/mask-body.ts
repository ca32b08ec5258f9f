import type { Clock } from "../../resources/clock.ts";
import type { Body, Field } from "../gateway/http/message.ts";
import { Masker, type Masks } from "./masks.ts";
import { Pauses } from "./pauses.ts";

export function maskEach(fields: Field[], masks: Masks): Field[] {
  return fields.map(([name, value]) => [masks.inText(name), masks.inText(value)]);
}

/**
 * The end of a chunk may be the start of a secret, so it waits for the next. It goes out sooner wherever a client could
 * be waiting for it: at the end of a line, at the end of a gRPC message, or else after a pause.
 */
export async function* maskBody(body: Body, contentType: string, masks: Masks, clock: Clock): Body {
  const masker = new Masker(masks);
  const parts = new Pauses(body, clock);
  const messages = /^application\/grpc(?!-web-text)/.test(contentType) ? new GrpcMessages() : undefined;
  const mayPause = !contentType.startsWith("text/event-stream");
  for (let part; (part = await parts.next(mayPause && masker.isHolding));) {
    if (Buffer.isBuffer(part)) {
      yield masker.push(part);
      if (messages?.endsOne(part)) yield masker.flush();
    } else {
      yield masker.flush();
      if (part !== "pause") yield maskEach(part, masks);
    }
  }
  yield masker.flush();
}

/** Each has a flag, a length of four bytes, and that many more. */
class GrpcMessages {
  private prefix: number[] = [];
  private leftBytes = 0;

  endsOne(chunk: Buffer): boolean {
    for (let offset = 0; offset < chunk.length;) {
      const skipped = Math.min(this.leftBytes, chunk.length - offset);
      this.leftBytes -= skipped;
      offset += skipped;
      if (skipped === 0 && this.prefix.push(chunk.readUInt8(offset++)) === 5) {
        this.leftBytes = Buffer.from(this.prefix.splice(0)).readUInt32BE(1);
      }
    }
    return this.leftBytes === 0 && this.prefix.length === 0;
  }
}
