// What a node reads from a guest and from its VMM. test/protocol/hostile-*.test.ts cover the frames of flows and of lanes.
import type { Socket } from "node:net";
import { Duplex, Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Qmp } from "../../src/node/engines/qemu/qmp.ts";
import { readCell } from "../../src/protocol/cells.ts";
import { DaemonClient } from "../../src/protocol/daemon-client.ts";
import { decodeDestination, encodeDestination } from "../../src/protocol/link/flow-frames.ts";
import { encodeFrame, encodeGreeting, FrameReader, FrameType, padding } from "../../src/protocol/link/frames.ts";
import { GuestLink } from "../../src/protocol/link/guest-link.ts";
import { HostLink } from "../../src/protocol/link/host-link.ts";
import { encodeLaneHeader, LaneFrameReader, LaneFrameType } from "../../src/protocol/rpc/lane-frames.ts";
import { encodeMessage, MessageType } from "../../src/protocol/rpc/messages.ts";
import { hasCode } from "../../src/resources/errors.ts";
import { ProcessInfo } from "../../src/resources/process.ts";
import { FakeWire } from "../protocol/fake-wire.ts";
import { fuzz } from "../support/fuzz.ts";
import { chunkBytes, inChunks, mutatedBytes, mutatedJson, orRefusal } from "./mutations.ts";

const data = (channel: number, text: string) =>
  encodeFrame({ type: FrameType.data, channel, acknowledged: 0, payload: [Buffer.from(text)] });
const frames = Buffer.concat([data(0, "one"), data(1, ""), data(1, "three")]);
const welcome = { version: 1, resumed: false, received: [0, 0] };

test("the link finds the same frames wherever the chunks part, and finds its feet after any bytes", () => {
  const last = data(0, "last");
  const property = fc.property(mutatedBytes([frames], ["\xa5", "\x5a"]), chunkBytes, (bytes, size) => {
    const reader = new FrameReader();
    const found = inChunks(bytes, size).flatMap((chunk) => reader.read(chunk));
    expect(found.map(encodeFrame)).toEqual(new FrameReader().read(bytes).map(encodeFrame));
    expect(encodeFrame(reader.read(Buffer.concat([padding, last])).at(-1))).toEqual(last);
  });
  fuzz(property, { numRuns: 500 });
});

test("a link carries on or blames the guest, whatever it is welcomed with", async () => {
  const answers = fc.oneof(
    mutatedBytes([Buffer.concat([encodeGreeting(FrameType.welcome, welcome), frames])]),
    mutatedJson([welcome]).map((json) => Buffer.concat([encodeGreeting(FrameType.welcome, JSON.parse(json)), frames])),
  );
  const property = fc.asyncProperty(answers, async (answer) => {
    const guestDouble = new Duplex({
      read() {},
      write(chunk, _, done) {
        const nonce = /"nonce":"([^"]+)"/.exec(chunk.toString("latin1"))?.[1];
        if (nonce) this.push(Buffer.concat([Buffer.from(nonce), answer]));
        done();
      },
    });
    const link = new HostLink(async () => guestDouble);
    await nextTurn();
    const { reason } = link.ended;
    link.close(new Error("The test is over."));
    expect(guestDouble.readableDidRead).toBe(true);
    if (reason) expect(reason).toMatchObject({ code: "guest_fault" });
  });
  await fuzz(property, { numRuns: 300 });
});

test("a destination is refused, or is exactly what its bytes say and fit for a header", () => {
  const samples = ["a.test", "192.0.2.1", "2001:db8::1"].map((host) => encodeDestination({ host, port: 443 }));
  const property = fc.property(mutatedBytes(samples, [".", ":", "%", "@"]), (bytes) => {
    const to = decodeDestination(bytes);
    if (to) expect([encodeDestination(to), /^[a-z0-9_.:-]+$/.test(to.host)]).toEqual([bytes, true]);
  });
  fuzz(property, { numRuns: 1000 });
});

/** The real client, linked to a test double of a daemon that answers every call with these bytes. */
async function answeredWith<Result>(reply: Buffer, use: (client: DaemonClient) => Promise<Result>): Promise<Result> {
  const link = new GuestLink(({ hostCalls }) => {
    const reader = new LaneFrameReader();
    hostCalls.on("data", (chunk: Buffer) => {
      reader.push(chunk);
      for (let frame; (frame = reader.next());) {
        if (frame.type !== LaneFrameType.open) continue;
        hostCalls.write(Buffer.concat([encodeLaneHeader(LaneFrameType.data, frame.id, reply.length), reply]));
        hostCalls.write(encodeLaneHeader(LaneFrameType.close, frame.id));
      }
    });
  });
  const wire = new FakeWire("socket");
  const client = new DaemonClient(async () => wire.dial((transport) => link.accept(transport)));
  return use(client).finally(() => client.close(new Error("The test is over.")));
}

const { value, item, error } = MessageType;
const endMessage = encodeMessage(MessageType.end);
const call = { signal: new AbortController().signal };
const exit = { type: "exit", exitCode: 0, signal: null, timedOut: false, outOfMemory: false };

function withJson(type: number, json: string): Buffer {
  const head = Buffer.alloc(9, Buffer.of(type, 0, 0, 0, 0, 0, 0, 0, 0));
  head.writeUInt32BE(Buffer.byteLength(json), 1);
  return Buffer.concat([head, Buffer.from(json)]);
}

test("an exec gives an exit code or an error that a guest may raise, whatever messages come back", async () => {
  const start = Buffer.concat([encodeMessage(value), encodeMessage(item, { type: "stdout", data: Buffer.from("hi") })]);
  const failure = { code: "invalid_cwd", message: "No." };
  const sound = Buffer.concat([start, encodeMessage(item, exit), endMessage]);
  const exec = (reply: Buffer) => answeredWith(reply, ({ daemon }) => daemon.exec({ id: "a", command: "true" }, call));
  expect(await exec(sound)).toMatchObject({ exitCode: 0, stdout: btoa("hi") });
  const replies = fc.oneof(
    mutatedBytes([sound, encodeMessage(error, failure)]),
    mutatedJson([exit]).map((json) => Buffer.concat([start, withJson(item, json), endMessage])),
    mutatedJson([failure]).map((json) => withJson(error, json)),
  );
  const property = fc.asyncProperty(replies, async (reply) => {
    const outcome = await orRefusal(
      () => exec(reply),
      (thrown) => hasCode(thrown, "guest_fault", "invalid_cwd"),
    );
    if (!(outcome instanceof Error)) expect(outcome.exitCode & 0xff).toBe(outcome.exitCode);
  });
  await fuzz(property, { numRuns: 200 });
});

test("a reply that is wrong in many places is judged only as far as the first", async () => {
  const judged = vi.spyOn(ProcessInfo.shape.id._zod, "run");
  onTestFinished(() => judged.mockRestore());
  const reply = encodeMessage(value, { items: Array(10_000).fill({}) });
  const listing = answeredWith(reply, ({ daemon }) => daemon.listProcesses({}, call));
  await expect(listing).rejects.toMatchObject({ code: "guest_fault" });
  expect(judged).toHaveBeenCalledTimes(1);
});

test("a cell's output ends with its end or with a typed error, whatever its lines hold", async () => {
  const lines = [
    { version: 1, type: "stdout", text: "a" },
    { version: 1, type: "result", main: true, json: { a: [1] }, extra: { "a/b": "c" } },
    { version: 1, type: "end", count: 1, error: { name: "E", message: "m", traceback: "t" } },
  ];
  const text = lines.map((line) => `${JSON.stringify(line)}\n`).join("");
  const outputs = fc.oneof(
    mutatedBytes([text]),
    mutatedJson(lines).map((json) => Buffer.from(`${json}\n${text}`)),
  );
  const property = fc.asyncProperty(outputs, chunkBytes, async (bytes, size) => {
    const output = Readable.from([...inChunks(bytes, size).map((data) => ({ type: "stdout", data })), exit]);
    const events = await orRefusal(
      () => Readable.from(readCell(output)).toArray(),
      (thrown) => hasCode(thrown, "guest_fault", "unsupported"),
    );
    if (!(events instanceof Error)) expect(events.at(-1).type).toBe("end");
  });
  await fuzz(property, { numRuns: 400 });
});

test("a command to QEMU's monitor settles, whatever the monitor says", async () => {
  const replies = ['{"return": {}, "id": 0}', '{"error": {"desc": "No"}, "id": 0}'];
  const samples = replies.map((reply) => `{"QMP": {}}\r\n{"event": "STOP"}\r\n${reply}\r\n`);
  const property = fc.asyncProperty(mutatedBytes(samples), chunkBytes, async (bytes, size) => {
    const monitorDouble = new Duplex({ allowHalfOpen: false, read() {}, write: (_, __, done) => done() });
    const opening = Qmp.open(monitorDouble as Socket);
    for (const chunk of [...inChunks(bytes, size), null]) monitorDouble.push(chunk);
    await opening.catch((thrown) => expect(thrown.message).toMatch(/^QEMU's qmp_capabilities failed/));
  });
  await fuzz(property, { numRuns: 300 });
});
