import { Duplex } from "node:stream";
import { SpaceError } from "../../resources/errors.ts";
import { ByteQueue, unpinnedIfSmall } from "../byte-queue.ts";
import { encodeFrame, frameParts, FrameType, longestPayload, payloadOf, type Frame } from "./frames.ts";

/** How far a sender may run ahead of what the other side has consumed. It bounds the memory at both ends. */
export const windowBytes = 2 * 1024 * 1024;
const acknowledgeEveryBytes = windowBytes / 8;

/** A full frame is sent with no copy, unless it is made of more writes than this. */
const mostBulkParts = 8;

/** Takes bytes that are whole frames together. */
export type Send = (parts: Buffer[]) => void;

/**
 * An ordered byte stream in both directions that outlives the transports beneath it. It may keep what it is given until
 * the other side has it, so a writer must never reuse a buffer.
 */
export class Channel extends Duplex {
  private send: Send | undefined;

  private readonly unsent = new ByteQueue();
  /** Bytes that were sent, from `acknowledged` on. They are kept, since a transport can lose whatever it had taken. */
  private readonly inFlight = new ByteQueue();
  private acknowledged = 0;
  private blockedWrite: (() => void) | undefined;

  received = 0;
  private consumed = 0;
  private reported = 0;

  constructor(private readonly index: number) {
    super();
  }

  /** Carries on over a new transport, from the first byte that the other side lacks. */
  attach(send: Send, peerReceived: number): void {
    if (peerReceived < this.acknowledged || peerReceived > this.sent) {
      throw new SpaceError("guest_fault", "The other end of the link asked to resume from a byte that is not held.");
    }
    // The last acknowledgement may have gone down with the old transport.
    const replay = this.consumed > 0 ? [this.frameOf([])] : [];
    for (let at = peerReceived - this.acknowledged; at < this.inFlight.length; at += longestPayload) {
      replay.push(this.frameOf(this.inFlight.peekParts(longestPayload, at)));
    }
    this.send = send;
    if (replay.length > 0) send([Buffer.concat(replay.map(encodeFrame))]);
    this.flush();
  }

  detach(): void {
    this.send = undefined;
  }

  accept({ acknowledged, payload }: Frame): void {
    for (const part of payload) this.received += part.length;
    if (acknowledged < this.acknowledged || acknowledged > this.sent || this.received > this.consumed + windowBytes) {
      throw new SpaceError("guest_fault", "The other end of the link broke its flow control.");
    }
    this.inFlight.drop(acknowledged - this.acknowledged);
    this.acknowledged = acknowledged;
    let hasRoom = false;
    for (const part of payload) hasRoom = this.push(part);
    if (hasRoom) this._read();
    this.flush();
  }

  override _read(): void {
    this.consumed = this.received;
    if (this.consumed - this.reported >= acknowledgeEveryBytes) this.send?.([encodeFrame(this.frameOf([]))]);
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    for (const { chunk } of chunks) this.unsent.push(chunk);
    this.blockedWrite = done;
    this.flush();
  }

  private get sent(): number {
    return this.acknowledged + this.inFlight.length;
  }

  private flush(): void {
    while (this.send) {
      const count = Math.min(this.unsent.length, windowBytes - this.inFlight.length, longestPayload);
      if (count <= 0) break;
      const parts = this.unsent.takeParts(count);
      if (count === longestPayload && parts.length <= mostBulkParts) {
        const payload = parts.map(unpinnedIfSmall);
        for (const part of payload) this.inFlight.push(part);
        this.send(frameParts(this.frameOf(payload)));
      } else {
        const frame = encodeFrame(this.frameOf(parts));
        this.inFlight.gather(payloadOf(frame));
        this.send([frame]);
      }
    }
    if (this.unsent.length + this.inFlight.length >= windowBytes) return;
    const done = this.blockedWrite;
    this.blockedWrite = undefined;
    done?.();
  }

  private frameOf(payload: Buffer[]): Frame {
    this.reported = this.consumed;
    return { type: FrameType.data, channel: this.index, acknowledged: this.consumed, payload };
  }
}
