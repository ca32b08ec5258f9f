import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, it } from "vitest";
import { DaemonClient } from "../../src/protocol/daemon-client.ts";
import { GuestLink } from "../../src/protocol/link/guest-link.ts";
import { encodeMessage, MessageType } from "../../src/protocol/rpc/messages.ts";
import { SpaceError } from "../../src/resources/errors.ts";
import { FakeWire } from "./fake-wire.ts";

/** An HTTP/2 frame. */
function frame(type: number, flags: number, stream: number, payload = Buffer.alloc(0)): Buffer {
  const head = Buffer.alloc(9);
  head.writeUIntBE(payload.length, 0, 3);
  head.set([type, flags], 3);
  head.writeUInt32BE(stream, 5);
  return Buffer.concat([head, payload]);
}

const words = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer).swap32();
const status200 = Buffer.of(0x88);
const stream = fc.constantFrom(1, 3, 5);
const ends = fc.constantFrom(0, 1);
const code = fc.constantFrom(0, 2, 8);
const body = fc.constantFrom(encodeMessage(MessageType.value, {}), Buffer.alloc(20, 0xff), Buffer.alloc(0));

const anyFrame = fc.oneof(
  fc.tuple(ends, stream).map(([flag, id]) => frame(1, 4 | flag, id, status200)),
  fc.tuple(ends, stream, body).map(([flag, id, bytes]) => frame(0, flag, id, bytes)),
  fc.tuple(stream, code).map(([id, why]) => frame(3, 0, id, words(why))),
  fc.tuple(fc.constantFrom(0, 3, 5), code).map(([last, why]) => frame(7, 0, 0, words(last, why))),
);

it("lives on, and settles every call, whatever HTTP/2 frames a guest sends in one breath", async () => {
  const property = fc.asyncProperty(fc.array(anyFrame, { minLength: 1, maxLength: 8 }), async (frames) => {
    const wire = new FakeWire("socket");
    let link: GuestLink;
    const begun = new Promise((resolve) => (link = new GuestLink(resolve)));
    const client = new DaemonClient(async () => wire.dial((transport) => link.accept(transport)));
    const call = { signal: new AbortController().signal };
    const calls = Promise.allSettled([
      client.daemon.ping({}, call),
      client.daemon.exec({ id: "a", command: "true" }, call),
      client.daemon.writeStdin({ id: "a", close: true }, { ...call, body: [Buffer.alloc(100_000)] }),
    ]);

    const { hostCalls } = await begun;
    await new Promise((resolve) => hostCalls.on("data", (chunk) => chunk.includes("close") && resolve()));
    hostCalls.write(Buffer.concat([frame(4, 0, 0), ...frames]));
    for (let turn = 0; turn < 5; turn++) await setImmediate();
    // Some frames make the session go silent, which a node's probes would notice.
    client.close(new SpaceError("sandbox_lost", "Silent."));
    for (const { reason } of await calls) expect(reason?.code).toBeOneOf([undefined, "guest_fault", "sandbox_lost"]);
  });
  await fc.assert(property, { numRuns: 100, endOnFailure: true });
});
