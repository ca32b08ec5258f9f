import { Duplex } from "node:stream";
import { SpaceError } from "../../resources/errors.ts";
import { unpinned } from "../byte-queue.ts";
import { FlowFrameType, longestFlowPayload, type FlowFrame } from "./flow-frames.ts";

/** How far a sender may run ahead of the reader at first. The window widens as the reader keeps up. */
export const firstWindowBytes = 32 * 1024;
const widestWindowBytes = 512 * 1024;
/** What a frame takes of the window beside its payload, so that many tiny ones cost no more memory than a few large. */
export const frameCostBytes = 256;

export const reset = new SpaceError("link_reset", "The other end reset the connection.");

/** What a flow needs of the channel that it shares with others. */
export interface Carrier {
  send(type: number, id: number, payload?: Buffer): void;
  /** Whether data may be sent now. If not, the flow's `flush` is called when it may. */
  hasRoomFor(flow: Flow): boolean;
  /** Takes up to `bytes` from the window that all flows share, and returns how many that was. */
  borrow(bytes: number): number;
  release(flow: Flow, borrowedBytes: number): void;
}

/**
 * One TCP connection over the link. Each direction ends by itself. Destroying it sooner fails the other end, which
 * still reads to the end of a direction that was complete. It emits `connect` when the other end confirms it.
 */
export class Flow extends Duplex {
  private credit = firstWindowBytes;
  private unsent: { bytes: Buffer; done: (error?: Error) => void } | undefined;
  private hasSentEnd = false;

  private window = firstWindowBytes;
  private uncredited = 0;
  private hasReceivedEnd = false;
  private wasReset = false;

  constructor(
    readonly id: number,
    private readonly carrier: Carrier,
  ) {
    // `_read` then means that the reader has taken everything.
    super({ readableHighWaterMark: 1 });
    // The other end can fail it before it has an owner.
    this.on("error", () => undefined);
  }

  /** Accepts a flow that the other end has opened. */
  confirm(): void {
    if (!this.destroyed) this.carrier.send(FlowFrameType.confirm, this.id);
  }

  /** False if the frame breaks the protocol. */
  accept({ type, payload }: FlowFrame): boolean {
    if (this.wasReset) return true;
    if (type === FlowFrameType.data) return this.receive(payload);
    if (type === FlowFrameType.credit) return payload.length === 4 && this.addCredit(payload.readUInt32BE());
    if (type === FlowFrameType.confirm) this.emit("connect");
    else if (type === FlowFrameType.end) this.receiveEnd();
    else this.receiveReset();
    return true;
  }

  flush(): void {
    while (this.unsent) {
      const { bytes, done } = this.unsent;
      // After a reset, a writer must not be held up: it may be the one who has the last words to read.
      if (bytes.length === 0 || this.wasReset) {
        this.unsent = undefined;
        done();
        return;
      }
      const count = Math.min(bytes.length, this.credit - frameCostBytes, longestFlowPayload);
      if (count <= 0 || !this.carrier.hasRoomFor(this)) return;
      this.credit -= count + frameCostBytes;
      this.unsent.bytes = bytes.subarray(count);
      this.carrier.send(FlowFrameType.data, this.id, bytes.subarray(0, count));
    }
  }

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    this.unsent = { bytes, done };
    this.flush();
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), "buffer", done);
  }

  override _final(done: () => void): void {
    // It is about to fail, and must not look finished first.
    if (this.wasReset) return;
    this.hasSentEnd = true;
    this.carrier.send(FlowFrameType.end, this.id);
    done();
  }

  override _read(): void {
    if (this.destroyed || this.uncredited < this.window / 2) return;
    const widening = this.carrier.borrow(Math.min(this.window, widestWindowBytes - this.window));
    const payload = Buffer.allocUnsafe(4);
    payload.writeUInt32BE(this.uncredited + widening);
    this.window += widening;
    this.uncredited = 0;
    this.carrier.send(FlowFrameType.credit, this.id, payload);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    const isOver = this.wasReset || (this.hasSentEnd && this.hasReceivedEnd);
    if (!isOver) this.carrier.send(FlowFrameType.reset, this.id);
    this.carrier.release(this, this.window - firstWindowBytes);
    this.unsent?.done(error ?? reset);
    this.unsent = undefined;
    done(error);
  }

  private receive(payload: Buffer): boolean {
    this.uncredited += payload.length + frameCostBytes;
    if (this.hasReceivedEnd || payload.length === 0 || this.uncredited > this.window) return false;
    if (this.push(unpinned(payload))) this._read();
    return true;
  }

  private addCredit(bytes: number): boolean {
    this.credit += bytes;
    if (this.credit > widestWindowBytes) return false;
    this.flush();
    return true;
  }

  private receiveEnd(): void {
    this.hasReceivedEnd = true;
    this.push(null);
  }

  private receiveReset(): void {
    this.wasReset = true;
    // A reader that keeps up gets the last words, such as the reason for a denial.
    const fail = () => setImmediate(() => this.destroy(reset));
    if (this.hasReceivedEnd && this.readableLength > 0) this.once("end", fail);
    else fail();
  }
}
