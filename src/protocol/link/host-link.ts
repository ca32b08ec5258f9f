import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { SpaceError, toError } from "../../resources/errors.ts";
import { Epoch, protocolVersion, type Hello, type Welcome } from "./epoch.ts";
import { decodeGreeting, encodeGreeting, FrameReader, FrameType, padding, type Frame } from "./frames.ts";

/** Opens a transport to the guest. It may fail, and is then called again. */
export type Dial = (signal: AbortSignal) => Promise<Duplex>;

const WelcomeSchema: z.ZodType<Welcome> = z.object({
  version: z.int(),
  resumed: z.boolean(),
  received: z.array(z.int().min(0)).max(16),
});

const firstRedialMs = 2;
const longestRedialMs = 250;
/** A guest that closes its serial port after a hang-up discards what the next connection has sent already. */
const firstRegreetMs = 1000;
const longestRegreetMs = 30_000;

/**
 * The host's end of the link: one epoch, kept alive over as many transports as it takes. Its channels can be written
 * at once. It never gives up by itself on a silent guest, since only its owner knows how long is too long.
 */
export class HostLink {
  readonly epoch = new Epoch(randomUUID());
  private readonly ending = new AbortController();
  private transport: Duplex | undefined;
  private established = false;

  constructor(private readonly dial: Dial) {
    void this.keepConnected();
  }

  /** Aborts when the link has ended for good, with the reason. */
  get ended(): AbortSignal {
    return this.ending.signal;
  }

  close(reason: Error): void {
    this.ending.abort(reason);
    this.transport?.destroy();
    this.epoch.close();
  }

  private async keepConnected(): Promise<void> {
    for (let delayMs = firstRedialMs; !this.ended.aborted; delayMs = Math.min(delayMs * 2, longestRedialMs)) {
      this.transport = await this.dial(this.ended).catch(() => undefined);
      if (this.transport && (await this.converse(this.transport))) delayMs = firstRedialMs;
      await sleep(delayMs);
    }
  }

  /** Settles when the transport has closed, with whether the guest answered on it. */
  private converse(transport: Duplex): Promise<boolean> {
    let read: (chunk: Buffer) => Iterable<Frame>;
    let regreeting: NodeJS.Timeout | undefined;
    let welcomed = false;
    const greetUntilWelcomed = (waitMs: number) => {
      if (welcomed) return;
      read = this.greet(transport);
      regreeting = setTimeout(greetUntilWelcomed, waitMs, Math.min(waitMs * 2, longestRegreetMs)).unref();
    };

    transport.on("data", (chunk: Buffer) => {
      try {
        for (const frame of read(chunk)) {
          if (welcomed) this.epoch.accept(frame);
          else this.resume(transport, frame);
          welcomed = true;
        }
      } catch (error) {
        this.close(toError(error));
      }
      // A socket yields up to 32 chunks in a turn, and a guest that floods its link must not hold up the node's others.
      transport.pause();
      setImmediate(() => transport.resume());
    });
    transport.on("error", () => undefined).on("end", () => transport.destroy());

    greetUntilWelcomed(firstRegreetMs);
    transport.resume();
    if (this.ended.aborted) transport.destroy();

    return new Promise((resolve) => {
      const closed = () => {
        clearTimeout(regreeting);
        transport.removeAllListeners("data");
        this.epoch.detach();
        resolve(welcomed);
      };
      if (transport.destroyed) closed();
      else transport.once("close", closed);
    });
  }

  /** Says hello. Gives the reader of the frames that answer this one, which passes over answers to earlier ones. */
  private greet(transport: Duplex): (chunk: Buffer) => Iterable<Frame> {
    const nonce = randomUUID();
    const afterNonce = skipThrough(Buffer.from(nonce));
    const reader = new FrameReader();
    const hello: Hello = { version: protocolVersion, epoch: this.epoch.id, nonce, received: this.epoch.received };
    transport.write(Buffer.concat([padding, encodeGreeting(FrameType.hello, hello)]));
    return (chunk) => reader.read(afterNonce(chunk));
  }

  private resume(transport: Duplex, frame: Frame): void {
    const welcome = parseWelcome(frame);
    if (welcome.version !== protocolVersion) {
      throw new SpaceError("guest_fault", `The guest speaks protocol ${welcome.version}. Upgrade this node.`);
    }
    if (this.established && !welcome.resumed) {
      throw new SpaceError("link_reset", "The guest no longer knows this link, so calls in flight are lost.");
    }
    this.established = true;
    this.epoch.attach(transport, welcome.received);
  }
}

function parseWelcome(frame: Frame): Welcome {
  try {
    return WelcomeSchema.parse(decodeGreeting(frame));
  } catch (cause) {
    throw new SpaceError("guest_fault", "The guest's answer to the link's hello is malformed.", { cause });
  }
}

/** A filter for a stream's chunks that passes only what follows the first `marker`. */
function skipThrough(marker: Buffer): (chunk: Buffer) => Buffer {
  let held: Buffer | undefined = Buffer.alloc(0);
  return (chunk) => {
    if (!held) return chunk;
    const seen: Buffer = Buffer.concat([held, chunk]);
    const index = seen.indexOf(marker);
    held = index < 0 ? seen.subarray(-marker.length) : undefined;
    return seen.subarray(index < 0 ? seen.length : index + marker.length);
  };
}
