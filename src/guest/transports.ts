import { constants, openSync, readdirSync, readFileSync } from "node:fs";
import { Duplex } from "node:stream";
import { vsockPort } from "../protocol/link/epoch.ts";
import { Descriptor, readable } from "./descriptor.ts";
import { native } from "./native.ts";

const reopenMs = 100;

type Accept = (transport: Duplex) => void;

/** Hands over each transport on which the host may say hello. The engine says which kind on the kernel's command line. */
export function listenForHost(accept: Accept): void {
  if (readFileSync("/proc/cmdline", "utf8").includes("space.link=vsock")) listenOnVsock(accept);
  else listenOnSerialPort(accept);
}

/** A snapshot resets every connection, but the listener survives. */
function listenOnVsock(accept: Accept): void {
  const listener = native.vsockListen(vsockPort);
  const poller = native.pollOpen(listener, () => {
    const fd = native.vsockAccept(listener);
    if (fd !== undefined) accept(toStream(fd));
  });
  native.pollSet(poller, readable);
}

/** Offers the link's serial port, and offers it again whenever the host has hung up. */
function listenOnSerialPort(accept: Accept): void {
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
