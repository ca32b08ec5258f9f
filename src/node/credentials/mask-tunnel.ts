import { Transform } from "node:stream";
import { ByteQueue } from "../../protocol/byte-queue.ts";
import { Masker, type Masks } from "./masks.ts";

/** Bounds the frames that wait for the end of a message. */
const mostWaiting = 1024;

/** For what a host sends after an upgrade. Where no framing is known, nothing can be held back. */
export function maskTunnel(isWebSocket: boolean, masks: Masks): Transform {
  const masker = new Masker(masks);
  const frames = isWebSocket ? new WebSocketFrames(masker) : undefined;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      done(null, Buffer.concat(frames ? frames.push(chunk) : [masker.push(chunk), masker.flush()]));
    },
  });
}

/** Masks the payloads as one stream, so across fragments too, and puts each byte back in the frame that it came in. */
class WebSocketFrames {
  private readonly input = new ByteQueue();
  private readonly masked = new ByteQueue();
  private reading: { leftBytes: number; isFinal: boolean } | undefined;
  private readonly waiting: { header: Buffer | undefined; leftBytes: number }[] = [];

  constructor(private readonly masker: Masker) {}

  push(chunk: Buffer): Buffer[] {
    // Searched together, since a search takes as long for a tiny frame as for one the size of the secret.
    const payloads = new ByteQueue();
    let endedBytes: number | undefined;
    this.input.push(chunk);
    while ((this.reading ??= this.readHeader())) {
      const payload = this.input.take(Math.min(this.reading.leftBytes, this.input.length));
      this.reading.leftBytes -= payload.length;
      payloads.push(payload);
      if (this.reading.leftBytes > 0) break;
      if (this.reading.isFinal || this.waiting.length > mostWaiting) endedBytes = payloads.length;
      this.reading = undefined;
    }
    if (endedBytes !== undefined) {
      this.masked.push(this.masker.push(payloads.take(endedBytes)));
      this.masked.push(this.masker.flush());
    }
    if (payloads.length > 0) this.masked.push(this.masker.push(payloads.take(payloads.length)));
    return this.deal();
  }

  /** RFC 6455, section 5.2. */
  private readHeader(): { leftBytes: number; isFinal: boolean } | undefined {
    const [first = 0, second = 0] = this.input.peek(2);
    const short = second & 0x7f;
    const headerBytes = 2 + (short === 126 ? 2 : short === 127 ? 8 : 0) + (second & 0x80 ? 4 : 0);
    if (this.input.length < headerBytes) return undefined;
    const header = this.input.take(headerBytes);
    const leftBytes =
      short === 126 ? header.readUInt16BE(2) : short === 127 ? Number(header.readBigUInt64BE(2)) : short;
    this.waiting.push({ header, leftBytes });
    return { leftBytes, isFinal: (first & 0x80) !== 0 };
  }

  private deal(): Buffer[] {
    const output: Buffer[] = [];
    let dealt = 0;
    for (const frame of this.waiting) {
      const payload = this.masked.take(Math.min(frame.leftBytes, this.masked.length));
      output.push(...(frame.header ? [frame.header] : []), payload);
      frame.header = undefined;
      frame.leftBytes -= payload.length;
      if (frame.leftBytes > 0) break;
      dealt++;
    }
    this.waiting.splice(0, dealt);
    return output;
  }
}
