import type { Duplex } from "node:stream";
import { Epoch, protocolVersion, type Hello, type Welcome } from "./epoch.ts";
import { decodeGreeting, encodeGreeting, FrameReader, FrameType } from "./frames.ts";

/** The guest's end of the link. It answers whichever transport last brought a hello. */
export class GuestLink {
  private epoch: Epoch | undefined;
  private current: Duplex | undefined;

  constructor(private readonly onEpoch: (epoch: Epoch) => void) {}

  accept(transport: Duplex): void {
    const reader = new FrameReader();
    transport.on("data", (chunk: Buffer) => {
      for (const frame of reader.read(chunk)) {
        // The guest trusts its host, which holds all of its memory anyway.
        if (frame.type === FrameType.hello) this.greet(transport, decodeGreeting(frame) as Hello);
        else if (transport === this.current) this.epoch?.accept(frame);
      }
    });
    // A transport's failure is no event here: the host notices it, and dials again.
    transport.on("error", () => undefined);
    transport.on("close", () => {
      if (transport === this.current) this.epoch?.detach();
    });
  }

  private greet(transport: Duplex, hello: Hello): void {
    if (this.current !== transport) this.current?.destroy();
    this.current = transport;

    const known = this.epoch?.id === hello.epoch ? this.epoch : undefined;
    if (!known) this.epoch?.close();
    const epoch = (this.epoch = known ?? new Epoch(hello.epoch));

    const welcome: Welcome = { version: protocolVersion, resumed: known !== undefined, received: epoch.received };
    transport.write(Buffer.concat([Buffer.from(hello.nonce), encodeGreeting(FrameType.welcome, welcome)]));
    epoch.attach(transport, hello.received);
    if (!known) this.onEpoch(epoch);
  }
}
