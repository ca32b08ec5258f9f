// A stream's limits count bytes. But a buffer of one byte costs hundreds, and keeps alive all that it was cut from.
import type { Readable } from "node:stream";
import { ByteQueue, unpinned } from "../../../protocol/byte-queue.ts";

const mostPieces = 64;

/** A queue whose memory stays near its length, however small the pieces that a peer sends. */
export class Backlog extends ByteQueue {
  private pieces = 0;

  override push(chunk: Buffer): void {
    if (this.length === 0) this.pieces = 0;
    else if (++this.pieces % mostPieces === 0) super.push(this.take(this.length));
    super.push(unpinned(chunk));
  }
}

/** Makes what a stream is given while it is paused wait in a backlog, in place of its own buffer. */
export function joinWhilePaused(stream: Readable): void {
  const held = new Backlog();
  const push = stream.push.bind(stream);
  const flush = () => held.length > 0 && push(held.take(held.length));
  stream.on("resume", flush).push = (chunk: Buffer | null) => {
    if (chunk === null || !stream.isPaused()) {
      flush();
      return push(chunk);
    }
    held.push(chunk);
    return stream.readableLength + held.length < stream.readableHighWaterMark;
  };
}
