import { constants, openSync, readdirSync } from "node:fs";
import { Duplex } from "node:stream";
import { Descriptor } from "./descriptor.ts";

const reopenMs = 100;

/** Offers the link's serial port, and offers it again whenever the host has hung up. */
export function listenOnSerialPort(accept: (transport: Duplex) => void): void {
  const retry = () => setTimeout(() => listenOnSerialPort(accept), reopenMs);
  try {
    const [port] = readdirSync("/sys/class/virtio-ports");
    accept(toStream(openSync(`/dev/${port ?? "none"}`, constants.O_RDWR | constants.O_NONBLOCK)).on("close", retry));
  } catch {
    // The kernel learns of the port a moment after the driver loads.
    retry();
  }
}

function toStream(fd: number): Duplex {
  const descriptor = new Descriptor(fd, { onData: (data) => stream.push(data), onEnd: () => stream.destroy() });
  const stream: Duplex = new Duplex({
    // The link has its own flow control, and always reads.
    read: () => descriptor.resume(),
    write: (chunk: Buffer, _encoding, done) => void descriptor.write(chunk).then(() => done(), done),
    destroy(error, done) {
      descriptor.close();
      done(error);
    },
  });
  return stream;
}
