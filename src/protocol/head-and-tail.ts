import { ByteQueue } from "./byte-queue.ts";

/** Keeps the start and the end of a stream of any length, within `limitBytes` in all. */
export class HeadAndTail {
  private readonly head = new ByteQueue();
  private readonly tail = new ByteQueue();
  private readonly halfBytes: number;
  totalBytes = 0;

  constructor(limitBytes: number) {
    this.halfBytes = limitBytes / 2;
  }

  push(data: Buffer): void {
    const room = this.halfBytes - this.head.length;
    this.totalBytes += data.length;
    this.head.push(data.subarray(0, room));
    this.tail.push(data.subarray(room));
    if (this.tail.length > this.halfBytes) this.tail.drop(this.tail.length - this.halfBytes);
  }

  toBuffer(): Buffer {
    return Buffer.concat([this.head.peek(this.head.length), this.tail.peek(this.tail.length)]);
  }
}
