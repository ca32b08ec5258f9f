import { once } from "node:events";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { PipeLink } from "../../../../src/node/engines/gvisor/pipe-link.ts";
import { run } from "../../../../src/node/host/run.ts";
import { encodeFlowFrame, FlowFrameType } from "../../../../src/protocol/link/flow-frames.ts";
import { encodeFrame, FrameType } from "../../../../src/protocol/link/frames.ts";
import { encodeLaneHeader, LaneFrameType } from "../../../../src/protocol/rpc/lane-frames.ts";
import { encodeMessage, MessageType } from "../../../../src/protocol/rpc/messages.ts";
import { scratchFolder } from "../../../support/scratch.ts";

async function openLink() {
  const folder = await scratchFolder();
  const [toGuest, fromGuest] = [join(folder, "in"), join(folder, "out")];
  await run("mkfifo", [toGuest, fromGuest]);
  const link = new PipeLink({ toGuest, fromGuest });
  const stdin = await open(toGuest);
  onTestFinished(() => (link.close(), stdin.close()));
  const hear = () => stdin.read().then(({ buffer, bytesRead }) => buffer.toString("utf8", 0, bytesRead));
  return { link, guest: { hear, say: (words: string | Buffer) => writeFile(fromGuest, words) } };
}

it("gives the pipes to the newest dial, and hangs up on the one before", async () => {
  const { link, guest } = await openLink();
  const [first, second] = [link.dial(), link.dial()];
  expect(first.destroyed).toBe(true);
  second.write("hello");
  expect(await guest.hear()).toBe("hello");
  await guest.say("welcome");
  expect(String(await once(second, "data"))).toBe("welcome");
});

it("lets nothing into the pipe while it is held, and then makes the link dial again", async () => {
  const { link, guest } = await openLink();
  link.hold();
  const held = link.dial();
  held.write("held");
  link.release();
  expect(held.destroyed).toBe(true);
  link.dial().write("replayed");
  expect(await guest.hear()).toBe("replayed");
});

it("counts calls and a connection's few bytes as use, but not the node's probes", async () => {
  const { link, guest } = await openLink();
  const frameOf = (...payload: Buffer[]) => encodeFrame({ type: FrameType.data, channel: 0, acknowledged: 0, payload });
  const probe = frameOf(encodeLaneHeader(LaneFrameType.probe, 0));
  const shortestAnswer = frameOf(
    encodeLaneHeader(LaneFrameType.data, 1),
    encodeMessage(MessageType.value),
    encodeLaneHeader(LaneFrameType.close, 1),
  );
  const ping = frameOf(encodeFlowFrame(FlowFrameType.data, 1, Buffer.from("PING\r\n")));
  let uses = 0;
  link.onUse = () => uses++;
  const transport = link.dial();
  async function exchange(bytes: Buffer) {
    transport.write(bytes);
    await Promise.all([guest.hear(), once(transport, "data"), guest.say(bytes)]);
    return uses;
  }
  expect([await exchange(probe), await exchange(shortestAnswer), await exchange(ping)]).toEqual([0, 2, 4]);
});

it("hangs up for good when it is closed", async () => {
  const { link } = await openLink();
  const transport = link.dial();
  link.close();
  expect(transport.destroyed).toBe(true);
  expect(() => link.dial()).toThrow("ended");
});
