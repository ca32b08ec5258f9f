import type { Duplex } from "node:stream";
import { SpaceError } from "../../resources/errors.ts";
import { unpinned } from "../byte-queue.ts";
import { Channel, windowBytes } from "./channel.ts";
import { FrameType, type Frame } from "./frames.ts";

/** Of the link and of the calls that it carries. A paused guest keeps its daemon, so nodes speak every released one. */
export const protocolVersion = 1;

/** Where the daemon listens, on an engine whose transport is vsock. */
export const vsockPort = 1024;

export interface Hello {
  version: number;
  epoch: string;
  /** The guest echoes it bare before its welcome. The host discards whatever comes earlier. */
  nonce: string;
  /** For each channel. */
  received: number[];
}

export interface Welcome {
  version: number;
  /** False if the guest did not know the epoch, and has begun it. */
  resumed: boolean;
  received: number[];
}

/** An honest peer cannot leave more than its windows unread. */
const longestBacklog = 4 * windowBytes;

/** One unbroken conversation between a host and a guest. A restore or a new node agent begins another. */
export class Epoch {
  /** Carries the calls that the host makes. */
  readonly hostCalls = new Channel(0);
  /** Carries TCP connections, whichever end opens them. */
  readonly connections = new Channel(1);
  private readonly channels = [this.hostCalls, this.connections];

  constructor(readonly id: string) {}

  get received(): number[] {
    return this.channels.map(({ received }) => received);
  }

  attach(transport: Duplex, peerReceived: number[]): void {
    const send = (parts: Buffer[]) => {
      if (transport.writableLength > longestBacklog) transport.destroy();
      else write(transport, parts);
    };
    this.channels.forEach((channel, index) => channel.attach(send, peerReceived[index] ?? 0));
  }

  detach(): void {
    for (const channel of this.channels) channel.detach();
  }

  accept(frame: Frame): void {
    const channel = this.channels[frame.channel];
    if (frame.type !== FrameType.data || !channel) {
      throw new SpaceError("guest_fault", "The other end of the link sent a frame of an unknown kind.");
    }
    channel.accept(frame);
  }

  close(): void {
    this.detach();
    for (const channel of this.channels) channel.destroy();
  }
}

function write(transport: Duplex, parts: Buffer[]): void {
  const [only] = parts;
  if (only && parts.length === 1) {
    transport.write(transport.writableLength > 0 ? unpinned(only) : only);
  } else if (transport._writev) {
    // The frames of one tick leave in one system call.
    transport.cork();
    process.nextTick(() => transport.uncork());
    for (const part of parts) transport.write(part);
  } else {
    transport.write(Buffer.concat(parts));
  }
}
