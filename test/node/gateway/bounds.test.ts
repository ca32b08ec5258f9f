import { once } from "node:events";
import * as http2 from "node:http2";
import { createServer } from "node:net";
import { Duplex, PassThrough } from "node:stream";
import { describe, expect, it } from "vitest";
import { readBody } from "../../../src/node/gateway/http/http1-body.ts";
import { receiveBody } from "../../../src/node/gateway/http/http2-streams.ts";
import { Reader } from "../../../src/node/gateway/http/streams.ts";
import { splice } from "../../../src/node/gateway/relay.ts";
import { call, clockAtPresent, mocks, openSandbox } from "./harness.ts";

const frame = (type: number, flags: number, stream: number, payload = "") =>
  Buffer.from(String.fromCharCode(0, 0, payload.length, type, flags, 0, 0, 0, stream) + payload, "latin1");

describe("open requests", () => {
  it("are 100 on a connection and twice the connections in all, and each gives its place back", async () => {
    const host = await mocks.serve("a.test", { protocol: "h2", handler: (_, response) => response.write("x") });
    const box = openSandbox({ limits: { connections: 64 } });
    const [first, second] = [box.session(host.url), box.session(host.url)];
    expect((await once(first, "remoteSettings"))[0].maxConcurrentStreams).toBe(100);
    const streams = Array.from({ length: 128 }, (_, index) => (index < 100 ? first : second).request());
    await Promise.all(streams.map((stream) => once(stream, "response")));
    expect((await call(second)).text).toContain("128 open requests");
    streams[0].close(http2.constants.NGHTTP2_CANCEL);
    await expect.poll(async () => (await once(second.request(), "response"))[0][":status"]).toBe(200);
  });

  it("count while the guest leaves their answers unread", async () => {
    const box = openSandbox({ rules: [{ host: "a.test", paths: ["/other"] }], limits: { connections: 64 } });
    const outcomes = [];
    for (let count = 0; count < 3; count++) {
      const session = box.session("http://a.test", { initialWindowSize: 0 });
      await once(session, "localSettings");
      const streams = Array.from({ length: 100 }, () => session.request());
      outcomes.push(...(await Promise.allSettled(streams.map((stream) => once(stream, "response")))));
    }
    expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(256);
  });
});

describe("a host's socket", () => {
  it("serves the next burst of HTTP/2 requests, and few stay open after that", async () => {
    const waiting: (() => void)[] = [];
    const host = await mocks.serve("a.test", {
      handler(_, response) {
        if (waiting.push(() => response.end()) === 12) for (const answer of waiting.splice(0)) answer();
      },
    });
    const clock = clockAtPresent();
    const session = openSandbox({ clock }).session(host.url);
    for (let burst = 0; burst < 2; burst++) await Promise.all(Array.from({ length: 12 }, () => call(session)));
    expect(host.connections()).toBe(12);
    clock.advance(1000);
    await expect.poll(host.openConnections).toBe(8);
  });

  it("is closed after GOAWAY, though the host keeps it open", async () => {
    let endedCount = 0;
    const host = await mocks.listen(
      createServer({ allowHalfOpen: true }, (socket) => {
        let isAnswered = false;
        socket.write(frame(4, 0, 0));
        socket.on("data", (data) => {
          if (isAnswered || !data.includes("\x01\x05\x00\x00\x00\x01")) return;
          isAnswered = true;
          socket.write(Buffer.concat([frame(1, 5, 1, "\x88"), frame(7, 0, 0, "\0\0\0\x01\0\0\0\0")]));
        });
        // Only a socket that is wholly closed answers these with a reset.
        const probe = () => socket.write(frame(99, 0, 0), (error) => error ?? setTimeout(probe, 5));
        socket.on("end", probe).on("close", () => endedCount++);
      }),
    );
    const session = openSandbox().session(`http://a.test:${host.port}`);
    for (const count of [1, 2]) {
      expect((await call(session)).head[":status"]).toBe(200);
      await expect.poll(() => endedCount).toBe(count);
    }
  });

  it("is closed 30 s after the guest's, though the host never takes the last bytes", async () => {
    const clock = clockAtPresent();
    const guest = new Duplex({ read: () => undefined, write: (_chunk, _encoding, done) => done() });
    const deafHost = new Duplex({ read: () => undefined, write: () => undefined });
    splice(guest, deafHost, () => undefined, clock);
    for (const [stream, chunk] of [
      [guest, "last"],
      [guest, null],
      [deafHost, null],
    ] as const)
      stream.push(chunk);
    await once(guest, "close");
    expect(deafHost.destroyed).toBe(false);
    clock.advance(30_000);
    expect(deafHost.destroyed).toBe(true);
  });
});

describe("bytes that come one at a time", () => {
  it("are joined if they are chunks of HTTP/1.1", async () => {
    const stream = new PassThrough().end(`${"1\r\nx\r\n".repeat(5000)}0\r\n\r\n`);
    const parts = [];
    for await (const part of readBody(new Reader(stream), "chunked", () => undefined)) parts.push(part);
    expect([Buffer.concat(parts).length, parts.length]).toEqual([5000, 1]);
  });

  it("wait in a few buffers if they are frames of HTTP/2, and all arrive", async () => {
    const server = http2.createServer();
    const { port } = await mocks.listen(server);
    const session = http2.connect(`http://127.0.0.1:${port}`).on("error", () => undefined);
    const request = session.request({ ":method": "POST" }).on("error", () => undefined);
    const [stream, { body }] = await new Promise<[http2.Http2Stream, ReturnType<typeof receiveBody>]>((resolve) =>
      server.on("stream", (opened) => resolve([opened, receiveBody(opened)])),
    );
    const write = (text: string) => new Promise((resolve) => request.write(text, resolve));
    await write("x".repeat(65_536));
    for (let count = 0; count < 300; count++) await write("y");
    await new Promise((resolve) => session.ping(resolve));
    expect(stream.readableLength).toBe(0);
    request.end("z".repeat(500_000));
    let text = "";
    for await (const part of body) text += String(part);
    expect(text === "x".repeat(65_536) + "y".repeat(300) + "z".repeat(500_000)).toBe(true);
  });

  it("keep no large buffer alive", async () => {
    const stream = new PassThrough();
    const reader = new Reader(stream);
    stream.write(Buffer.alloc(65_536).subarray(0, 1));
    expect((await reader.some()).buffer.byteLength).toBeLessThan(1024);
  });
});

describe("a sandbox that is over a rate", () => {
  it.each(["connectionsPerSecond", "requestsPerSecond"])(
    "waits its turn under %s, by the rules of then",
    async (name) => {
      const [host, clock] = [await mocks.serve("a.test", { protocol: "http" }), clockAtPresent()];
      const box = openSandbox({ limits: { [name]: 1 }, clock });
      const statuses: number[] = [];
      const ask = () => void box.request(host.url).then(({ statusCode }) => statuses.push(statusCode));
      for (let count = 0; count < 6; count++) ask();
      await expect.poll(() => statuses.toSorted()).toEqual([200, 200, 429]);
      clock.advance(1000);
      await expect.poll(() => statuses.slice(3)).toEqual([200]);
      box.egress.apply({ rules: [{ host: "a.test", ports: ["*"], paths: ["/other"] }], credentials: [] });
      clock.advance(2000);
      await expect.poll(() => statuses.slice(4)).toEqual([403, 403]);
    },
  );
});
