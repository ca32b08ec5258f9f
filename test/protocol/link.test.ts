import { once } from "node:events";
import { Duplex, PassThrough } from "node:stream";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { windowBytes } from "../../src/protocol/link/channel.ts";
import type { Epoch } from "../../src/protocol/link/epoch.ts";
import { decodeGreeting, encodeFrame, encodeGreeting, FrameReader, FrameType } from "../../src/protocol/link/frames.ts";
import { GuestLink } from "../../src/protocol/link/guest-link.ts";
import { HostLink } from "../../src/protocol/link/host-link.ts";
import { fuzz } from "../support/fuzz.ts";
import { patternedBytes } from "../support/patterned-bytes.ts";
import { FakeWire } from "./fake-wire.ts";

function connect(wire: FakeWire) {
  const epochs: Epoch[] = [];
  const guest = new GuestLink((epoch) => epochs.push(epoch));
  const dial = async () => wire.dial((transport) => guest.accept(transport));
  const open = () => {
    const host = new HostLink(dial);
    onTestFinished(() => host.close(new Error("The test is over.")));
    return host;
  };
  const epoch = async (index: number) => {
    await expect.poll(() => epochs.length, { interval: 1 }).toBeGreaterThan(index);
    return epochs[index];
  };
  return { open, epoch, epochs };
}

async function receive(stream: Duplex, length: number) {
  const chunks: Buffer[] = [];
  for (let left = length; left > 0;) {
    const chunk = stream.read();
    if (chunk) chunks.push(chunk);
    else await once(stream, "readable");
    left -= chunk?.length ?? 0;
  }
  return Buffer.concat(chunks);
}

function send(stream: Duplex, sizes: number[], seed: number) {
  const writes = sizes.map((size, index) => patternedBytes(size, seed + index));
  for (const bytes of writes) stream.write(bytes);
  return Buffer.concat(writes);
}

describe.each(["socket", "serial port"] as const)("the link over a %s", (kind) => {
  it("loses and repeats nothing, wherever its transport is cut", async () => {
    const bytes = fc.oneof(fc.nat(40), fc.nat(70_000), fc.nat(1_500_000));
    const sizes = fc.array(bytes, { minLength: 1, maxLength: 6 });
    const cuts = fc.array(fc.record({ toGuest: bytes, toHost: bytes }), { minLength: 1, maxLength: 6 });
    let cutsMade = 0;

    await fuzz(
      fc.asyncProperty(cuts, fc.tuple(sizes, sizes, sizes, sizes), async (cuts, traffic) => {
        // The first bytes to the guest are padding. Counting from near its end puts more cuts where they hurt.
        const wire = new FakeWire(
          kind,
          cuts.map((cut) => ({ ...cut, toGuest: cut.toGuest + 65_540 })),
        );
        const { open, epoch, epochs } = connect(wire);
        const host = open();
        const guest = await epoch(0);
        const flows = [
          [host.epoch.hostCalls, guest.hostCalls],
          [guest.hostCalls, host.epoch.hostCalls],
          [host.epoch.connections, guest.connections],
          [guest.connections, host.epoch.connections],
        ];
        await Promise.all(
          flows.map(async ([from, to], index) => {
            const sent = send(from, traffic[index], index * 100);
            expect((await receive(to, sent.length)).equals(sent)).toBe(true);
          }),
        );
        expect(host.ended.aborted).toBe(false);
        expect(epochs).toHaveLength(1);
        host.close(new Error("This run is over."));
        cutsMade += wire.cutsMade;
      }),
      { seed: 20261225, numRuns: 40 },
    );
    expect(cutsMade).toBeGreaterThan(80);
  });

  it("ends the old epoch when another host says hello, and carries nothing over", async () => {
    const { open, epoch } = connect(new FakeWire(kind, [{ toGuest: 100_000, toHost: Infinity }]));
    const first = open();
    const old = await epoch(0);
    first.epoch.hostCalls.write(patternedBytes(60_000, 1));
    old.hostCalls.write("stale");
    first.close(new Error("The agent died."));

    const second = open();
    second.epoch.hostCalls.write("ask");
    const fresh = await epoch(1);
    fresh.hostCalls.write("answer");
    expect(old.hostCalls.destroyed).toBe(true);
    expect(String(await receive(fresh.hostCalls, 3))).toBe("ask");
    expect(String(await receive(second.epoch.hostCalls, 6))).toBe("answer");
  });
});

it("holds a writer back while its reader stalls, and lets the other channel go on", async () => {
  const { open, epoch } = connect(new FakeWire("socket", []));
  const host = open();
  const guest = await epoch(0);
  const sent = send(guest.hostCalls, [4 * windowBytes], 1);
  guest.connections.write("past");

  expect(String(await receive(host.epoch.connections, 4))).toBe("past");
  expect(host.epoch.hostCalls.readableLength).toBeLessThanOrEqual(windowBytes);
  expect((await receive(host.epoch.hostCalls, sent.length)).equals(sent)).toBe(true);
});

it.each(["lost", "late"])("says hello again when the first is %s, and carries each byte once", async (fate) => {
  const [toGuest, toHost] = [new PassThrough(), new PassThrough()];
  const hellos: Buffer[] = [];
  const hostEnd = new Duplex({
    read() {},
    write(chunk, _encoding, done) {
      if (hellos.length === 2) toGuest.write(chunk);
      else if (hellos.push(chunk) === 2) toGuest.write(Buffer.concat(fate === "lost" ? [chunk] : hellos));
      done();
    },
  });
  toHost.on("data", (chunk) => hostEnd.push(chunk));
  new GuestLink(({ hostCalls }) => hostCalls.write("a") && hostCalls.pipe(hostCalls)).accept(
    Duplex.from({ readable: toGuest, writable: toHost }),
  );
  const host = new HostLink(async () => hostEnd);
  onTestFinished(() => host.close(new Error("The test is over.")));

  host.epoch.hostCalls.write("bc");
  expect(String(await receive(host.epoch.hostCalls, 3))).toBe("abc");
});

describe("a hostile guest", () => {
  const welcome = (fields = {}) =>
    encodeGreeting(FrameType.welcome, { version: 1, resumed: false, received: [0, 0], ...fields });
  const data = (fields = {}) =>
    encodeFrame({ type: FrameType.data, channel: 0, acknowledged: 0, payload: [Buffer.alloc(60_000)], ...fields });

  it.each([
    ["a malformed welcome", [encodeGreeting(FrameType.welcome, { version: "one" })]],
    ["an unknown version", [welcome({ version: 99 })]],
    ["a resume from bytes that were never sent", [welcome({ received: [7, 0] })]],
    ["an acknowledgement of bytes that were never sent", [welcome(), data({ acknowledged: 7 })]],
    ["an unknown channel", [welcome(), data({ channel: 9 })]],
    ["more than its window", [welcome(), ...Array(50).fill(data())]],
  ])("ends the link with %s", async (_name, frames) => {
    const [toGuest, toHost] = [new PassThrough(), new PassThrough()];
    const reader = new FrameReader();
    toGuest.on("data", (chunk) => {
      for (const frame of reader.read(chunk)) {
        if (frame.type === FrameType.hello)
          toHost.write(Buffer.concat([Buffer.from(decodeGreeting(frame).nonce), ...frames]));
      }
    });
    const host = new HostLink(async () => Duplex.from({ readable: toHost, writable: toGuest }));
    await once(host.ended, "abort");
    expect(host.ended.reason).toMatchObject({ code: "guest_fault" });
  });
});
