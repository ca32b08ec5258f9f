import { Duplex } from "node:stream";
import { SpaceError } from "../../resources/errors.ts";
import { ByteQueue } from "../byte-queue.ts";
import { encodeFrame, FrameType, longestPayload, type Frame } from "./frames.ts";

/** How far a sender may run ahead of what the other side has consumed. It bounds the memory at both ends. */
export const windowBytes = 2 * 1024 * 1024;
const acknowledgeEveryBytes = windowBytes / 8;

/** An ordered byte stream in both directions that outlives the transports beneath it. */
export class Channel extends Duplex {
  private send: ((frame: Buffer) => void) | undefined;

  /** Outgoing bytes from `acknowledged` on. They are kept, since a transport can lose whatever it had taken. */
  private readonly outgoing = new ByteQueue();
  private acknowledged = 0;
  private sent = 0;
  private blockedWrite: (() => void) | undefined;

  received = 0;
  private consumed = 0;
  private reported = 0;

  constructor(private readonly index: number) {
    super();
  }

  /** Carries on over a new transport, from the first byte that the other side lacks. */
  attach(send: (frame: Buffer) => void, peerReceived: number): void {
    if (peerReceived < this.acknowledged || peerReceived > this.acknowledged + this.outgoing.length) {
      throw new SpaceError("guest_fault", "The other end of the link asked to resume from a byte that is not held.");
    }
    this.send = send;
    this.sent = peerReceived;
    // The last acknowledgement may have gone down with the old transport.
    if (this.consumed > 0) this.transmit(Buffer.alloc(0));
    this.flush();
  }

  detach(): void {
    this.send = undefined;
  }

  accept({ acknowledged, payload }: Frame): void {
    this.received += payload.length;
    if (acknowledged < this.acknowledged || acknowledged > this.sent || this.received > this.consumed + windowBytes) {
      throw new SpaceError("guest_fault", "The other end of the link broke its flow control.");
    }
    this.outgoing.drop(acknowledged - this.acknowledged);
    this.acknowledged = acknowledged;
    if (payload.length > 0 && this.push(payload)) this._read();
    this.flush();
  }

  override _read(): void {
    this.consumed = this.received;
    if (this.consumed - this.reported >= acknowledgeEveryBytes) this.transmit(Buffer.alloc(0));
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this.outgoing.push(Buffer.concat(chunks.map(({ chunk }) => chunk)));
    this.blockedWrite = done;
    this.flush();
  }

  private flush(): void {
    while (this.send) {
      const inFlight = this.sent - this.acknowledged;
      const count = Math.min(this.outgoing.length - inFlight, windowBytes - inFlight, longestPayload);
      if (count <= 0) break;
      this.sent += count;
      this.transmit(this.outgoing.peek(count, inFlight));
    }
    if (this.outgoing.length >= windowBytes) return;
    const done = this.blockedWrite;
    this.blockedWrite = undefined;
    done?.();
  }

  private transmit(payload: Buffer): void {
    this.reported = this.consumed;
    this.send?.(encodeFrame({ type: FrameType.data, channel: this.index, acknowledged: this.consumed, payload }));
  }
}
