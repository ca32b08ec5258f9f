import { constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { Duplex } from "node:stream";

/** A probe or its answer, in its frame. Nothing else passes while a guest is idle, and only one of them at a time. */
const probeBytes = 21;

/**
 * The link's transport: two named pipes, which are the daemon's stdin and stdout. They last as long as the guest, so a
 * dial only takes them over from the one before, and the link's hello does the rest in band.
 */
export class PipeLink {
  /** Called before anything but a probe passes, either way. */
  onUse: (() => void) | undefined;
  private readonly toGuest: Socket;
  private readonly fromGuest: Socket;
  private transport: Duplex | undefined;
  private isHeld = false;

  constructor(paths: { toGuest: string; fromGuest: string }) {
    // Opened both ways, a pipe neither waits for its other end nor fails without one.
    const open = (path: string) => openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
    this.toGuest = new Socket({ fd: open(paths.toGuest), readable: false });
    this.fromGuest = new Socket({ fd: open(paths.fromGuest), writable: false });
    for (const pipe of [this.toGuest, this.fromGuest]) pipe.on("error", () => this.close());
    this.fromGuest.on("data", (chunk: Buffer) => {
      this.notice(chunk);
      if (!this.transport?.push(chunk)) this.fromGuest.pause();
    });
  }

  dial(): Duplex {
    if (this.toGuest.destroyed) throw new Error("The guest has ended.");
    this.hangUp();
    const transport: Duplex = new Duplex({
      read: () => this.fromGuest.resume(),
      writev: (chunks: { chunk: Buffer }[], done) => {
        const bytes = Buffer.concat(chunks.map(({ chunk }) => chunk));
        this.notice(bytes);
        // While it is held, a write waits until the hang-up that ends the hold.
        if (!this.isHeld) this.toGuest.write(bytes, () => done());
      },
      final: () => transport.destroy(),
      destroy: (error, done) => {
        this.transport = undefined;
        done(error);
      },
    });
    return (this.transport = transport);
  }

  /** A checkpoint takes in whatever waits in the pipe, so a call made to a frozen guest would run in its copies too. */
  hold(): void {
    this.isHeld = true;
  }

  /**
   * gVisor keeps what a checkpoint took from the pipe, but wakes no reader for it. Hanging up makes the link say hello
   * again, which does, and replay what was held.
   */
  release(): void {
    if (!this.isHeld) return;
    this.isHeld = false;
    this.hangUp();
  }

  close(): void {
    this.hangUp();
    this.toGuest.destroy();
    this.fromGuest.destroy();
  }

  private notice(bytes: Buffer): void {
    if (bytes.length !== probeBytes) this.onUse?.();
  }

  private hangUp(): void {
    this.transport?.destroy();
  }
}
