import { Duplex } from "node:stream";

/** How many bytes get through in each direction before a connection is cut. The rest are lost. */
export interface Cut {
  toGuest: number;
  toHost: number;
}

/**
 * A test double for what lies between a host and a guest. On a socket, each connection reaches the guest as a new one.
 * On a serial port, the guest has one endless stream and never learns of a cut.
 */
export class FakeWire {
  cutsMade = 0;
  private guestEnd: Duplex | undefined;
  private toHost: (bytes: Buffer) => void = () => {};

  constructor(
    private readonly kind: "socket" | "serial port",
    private readonly cuts: Cut[] = [],
  ) {}

  dial(accept: (transport: Duplex) => void): Duplex {
    const left = { ...(this.cuts.shift() ?? { toGuest: Infinity, toHost: Infinity }) };
    let isCut = false;
    const carry = (direction: keyof Cut, to: () => Duplex) => (bytes: Buffer) => {
      if (isCut || hostEnd.destroyed) return;
      const arriving = bytes.subarray(0, Math.min(left[direction], bytes.length));
      left[direction] -= arriving.length;
      isCut = arriving.length < bytes.length;
      const cutsHere = isCut;
      setImmediate(() => {
        // In two parts, so that frames do not arrive whole.
        for (const part of [arriving.subarray(0, 5), arriving.subarray(5)]) if (part.length > 0) to().push(part);
        if (!cutsHere) return;
        this.cutsMade++;
        hostEnd.destroy();
      });
    };

    const hostEnd = endWriting(carry("toGuest", () => guestEnd));
    // As a real socket, the host's end takes many buffers in one write.
    hostEnd._writev = (chunks, done) => hostEnd._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), "buffer", done);
    const toHost = (this.toHost = carry("toHost", () => hostEnd));
    const isNew = this.kind === "socket" || !this.guestEnd;
    const guestEnd = isNew
      ? endWriting(this.kind === "socket" ? toHost : (bytes) => this.toHost(bytes))
      : this.guestEnd!;
    this.guestEnd = guestEnd;
    if (this.kind === "socket") hostEnd.on("close", () => guestEnd.destroy());
    if (isNew) accept(guestEnd);
    return hostEnd;
  }
}

function endWriting(write: (bytes: Buffer) => void): Duplex {
  return new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      write(chunk);
      done();
    },
  });
}
