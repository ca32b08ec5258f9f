import { Socket } from "node:net";
import type { Duplex, Writable } from "node:stream";
import { Backlog } from "./backlog.ts";
import { CutError } from "./message.ts";

const nothing = Buffer.alloc(0);
const readAheadBytes = 64 * 1024;

/** Lets a parser pull from a stream, a bounded amount ahead. */
export class Reader {
  readonly bytes = new Backlog();
  state: "open" | "ended" | "cut" = "open";
  /** Called when bytes come or the state changes. */
  onChange: (() => void) | undefined;
  private wake: (() => void) | undefined;
  private mostBytes = readAheadBytes;

  constructor(private readonly stream: Duplex) {
    if (stream.destroyed) this.state = "cut";
    else if (stream.readableEnded) this.state = "ended";
    stream.on("data", this.onData).on("end", this.onEnd).on("close", this.onClose).resume();
  }

  /** Waits for further bytes. It gives false at a clean end, and throws at a cut. */
  async more(): Promise<boolean> {
    const before = this.bytes.length;
    if (this.state === "open") {
      this.stream.resume();
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    if (this.bytes.length > before) return true;
    if (this.state === "cut") throw new CutError();
    return false;
  }

  /** What has come, up to `most` bytes, or nothing at a clean end. */
  async some(most = Infinity): Promise<Buffer | undefined> {
    if (this.bytes.length === 0 && !(await this.more())) return undefined;
    return this.bytes.take(Math.min(most, this.bytes.length));
  }

  /** Takes all that the stream holds, for one that is complete and may be destroyed before it is read. */
  takeRest(): void {
    this.mostBytes = Infinity;
    this.stream.resume();
  }

  /** Gives back the stream, paused, with what was not read. */
  release(): Duplex {
    this.stream.pause().off("data", this.onData).off("end", this.onEnd).off("close", this.onClose);
    const unread = this.bytes.take(this.bytes.length);
    if (this.state === "open") this.stream.unshift(unread);
    else if (unread.length > 0) this.stream.destroy();
    this.onClose();
    return this.stream;
  }

  private readonly onData = (chunk: Buffer) => {
    if (chunk.length === 0) return;
    this.bytes.push(chunk);
    if (this.bytes.length >= this.mostBytes) this.stream.pause();
    this.changed();
  };

  private readonly onEnd = () => this.finish(wasReset(this.stream) ? "cut" : "ended");
  private readonly onClose = () => this.finish("cut");

  private finish(state: "ended" | "cut"): void {
    if (this.state === "open") this.state = state;
    this.changed();
  }

  private changed(): void {
    this.wake?.();
    this.onChange?.();
  }
}

/** libuv reports a reset that comes right behind data as a clean end. A write tells the two apart. */
export function wasReset(stream: Duplex): boolean {
  if (!(stream instanceof Socket) || "encrypted" in stream || !stream.writable) return false;
  stream.write(nothing);
  return stream.errored !== null;
}

/** Closes a connection so that its peer sees an error. */
export function reset(stream: Duplex): void {
  if (stream.destroyed) return;
  // Node can reset only a plain TCP socket that is not in the middle of shutting down.
  const isTcp = stream instanceof Socket && !("encrypted" in stream) && stream.remotePort !== undefined;
  if (isTcp && !stream.writableEnded) stream.resetAndDestroy();
  else stream.destroy();
}

/** What is written in one turn of the event loop leaves as one TLS record and one packet. */
export function write(stream: Writable, bytes: Buffer | string): void {
  if (!stream.writable) throw new CutError();
  if (stream.writableCorked === 0) {
    stream.cork();
    process.nextTick(() => stream.uncork());
  }
  stream.write(bytes, "latin1");
}

/** Waits until a stream that is full has room, or has closed. */
export function drained(stream: Writable): Promise<void> {
  return new Promise((resolve) => {
    if (!stream.writableNeedDrain) {
      resolve();
      return;
    }
    const finish = () => {
      stream.off("drain", finish).off("close", finish);
      resolve();
    };
    stream.on("drain", finish).on("close", finish);
  });
}

export function ignore(): void {
  // Each error is followed by "close", which is where it is handled.
}
