import { Duplex } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, it } from "vitest";
import { windowBytes } from "../../src/protocol/link/channel.ts";
import { Epoch } from "../../src/protocol/link/epoch.ts";
import { FlowFrameType } from "../../src/protocol/link/flow-frames.ts";
import { Flows } from "../../src/protocol/link/flows.ts";
import { FrameReader, longestPayload } from "../../src/protocol/link/frames.ts";
import { LaneFrameType } from "../../src/protocol/rpc/lane-frames.ts";
import { Lanes } from "../../src/protocol/rpc/lanes.ts";

const frameCount = 1000;

/** Sends small frames to a guest that reads nothing. Between them Node's pool of buffers moves on, as on a busy node. */
async function sendCrumbs({ isWindowFull }: { isWindowFull: boolean }) {
  const epoch = new Epoch("unread");
  const transport = new Duplex({ read() {}, write() {} });
  epoch.attach(transport, []);
  const channels = [epoch.hostCalls, epoch.connections];
  if (isWindowFull) for (const channel of channels) channel.write(Buffer.alloc(windowBytes - 1));
  const lanes = new Lanes(epoch.hostCalls, expect.unreachable);
  const flows = new Flows(epoch.connections, "host", expect.unreachable);
  for (let id = 0; id < frameCount; id++) {
    lanes.send(LaneFrameType.close, id);
    flows.send(FlowFrameType.reset, id);
    await setImmediate();
    for (let count = 0; count < 3; count++) Buffer.allocUnsafe(Buffer.poolSize / 2 - 1);
  }
  return { epoch, transport, channels };
}

const waitingIn = (stream: Duplex): Buffer[] => stream.writableBuffer.map(({ chunk }) => chunk);

function expectLittleKeptAlive(parts: Buffer[]): void {
  const kept = [...new Set(parts.map(({ buffer }) => buffer))];
  expect(parts.reduce((sum, { length }) => sum + length, 0)).toBeGreaterThan(6 * frameCount);
  expect(kept.reduce((sum, { byteLength }) => sum + byteLength, 0)).toBeLessThan(100 * Buffer.poolSize);
}

it("keeps no large buffer alive for each frame that a guest neither reads nor acknowledges", async () => {
  const { transport, channels } = await sendCrumbs({ isWindowFull: false });
  expectLittleKeptAlive(waitingIn(transport));
  for (const channel of channels) expectLittleKeptAlive(channel.inFlight.peekParts(windowBytes));
});

it("keeps none alive for each frame that waits behind a full window", async () => {
  const { channels } = await sendCrumbs({ isWindowFull: true });
  for (const channel of channels) expectLittleKeptAlive(waitingIn(channel));
});

it("replays those frames in order on the next transport", async () => {
  const { epoch } = await sendCrumbs({ isWindowFull: false });
  const reader = new FrameReader();
  const frames = [];
  const next = new Duplex({
    read() {},
    write: (chunk, _encoding, done) => (frames.push(...reader.read(chunk)), done()),
  });
  epoch.attach(next, [0, 0]);
  const replayed = Buffer.concat(frames.filter(({ channel }) => channel === 1).flatMap(({ payload }) => payload));
  const ids = Array.from({ length: replayed.length / 7 }, (_, index) => replayed.readUInt32BE(7 * index + 1));
  expect(ids).toEqual([...Array(frameCount).keys()]);
});

it("sends the bulk of a full frame with no copy, and keeps no large buffer alive for the rest of it", () => {
  const epoch = new Epoch("unread");
  const transport = new Duplex({ read() {}, writev() {} });
  const [bulk, large] = [Buffer.alloc(longestPayload - 9), Buffer.alloc(windowBytes)];
  epoch.hostCalls.write(large.subarray(0, 9));
  epoch.hostCalls.write(bulk);
  epoch.attach(transport, []);
  for (const parts of [waitingIn(transport), epoch.hostCalls.inFlight.peekParts(windowBytes)]) {
    const kept = new Set(parts.map(({ buffer }) => buffer));
    expect([kept.has(bulk.buffer), kept.has(large.buffer)]).toEqual([true, false]);
  }
});
