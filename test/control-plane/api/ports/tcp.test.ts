import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { collectMapping } from "../../../../src/clients/cli/commands/port-forward.ts";
import { patternedBytes } from "../../../support/patterned-bytes.ts";
import { closedPort, serveTcp, startWithBox } from "./harness.ts";

/** A server that leaves its connections to the test. */
async function serveByHand() {
  const sockets: Socket[] = [];
  const port = await serveTcp((socket) => sockets.push(socket));
  const next = async () => (await expect.poll(() => sockets.length, { interval: 2 }).toBe(1), sockets.pop()!);
  return { port, next };
}

/** Unlike `text`, it leaves the other direction open. */
const readAll = (stream: Pick<Socket, "iterator">) => text(stream.iterator({ destroyOnReturn: false }));

test("each direction ends by itself, and a reset is never an end", async () => {
  const { ports } = await startWithBox();
  const { port, next } = await serveByHand();
  const pair = async () => [await ports.connect(port), await next()] as const;

  for (const [first, second] of [await pair(), (await pair()).toReversed()]) {
    first!.end("question");
    expect(await readAll(second!)).toBe("question");
    second!.end("answer");
    expect(await readAll(first!)).toBe("answer");
  }

  const [client, resetting] = await pair();
  resetting.resetAndDestroy();
  await expect(text(client)).rejects.toMatchObject({ code: "connection_reset" });

  const [leaving, server] = await pair();
  leaving.destroy();
  await expect(text(server)).rejects.toMatchObject({ code: "ECONNRESET" });

  await expect(ports.connect(closedPort)).rejects.toMatchObject({ code: "port_closed" });
});

test("a side that does not read holds the other back, and loses nothing", async () => {
  const { ports } = await startWithBox();
  const { port, next } = await serveByHand();
  const echo = await ports.connect(await serveTcp((socket) => socket.pipe(socket)));
  const [client, server] = [await ports.connect(port), await next()];
  const piece = patternedBytes(2 ** 20, 3);

  for (const [writer, reader] of [
    [client, server],
    [server, client],
  ] as const) {
    const pieces = 48;
    let taken = 0;
    const writing = (async () => {
      for (; taken < pieces; taken++) await new Promise((resolve) => writer.write(piece, resolve));
      writer.end();
    })();
    // Round trips through the same API give the writer its turns.
    for (let quiet = 0, before = 0; quiet < 30; quiet = taken === before ? quiet + 1 : 0, before = taken) {
      echo.write("?");
      await once(echo, "data");
    }
    expect(taken).toBeLessThan(pieces);
    let bytes = 0;
    for await (const chunk of reader.iterator({ destroyOnReturn: false })) bytes += chunk.length;
    await writing;
    expect(bytes).toBe(pieces * piece.length);
  }
  echo.destroy();
});

test("a client with no subprotocol sees only bytes, and either side's close ends it", async () => {
  const { auth, wsUrl } = await startWithBox();
  const { port, next } = await serveByHand();

  const listener = new WebSocket(wsUrl(port, "tcp"), { headers: auth });
  const heard: string[] = [];
  listener.on("message", (data) => heard.push(String(data)));
  const closed = once(listener, "close");
  (await next()).end("banner");
  expect([(await closed)[0], heard]).toEqual([1000, ["banner"]]);

  const talker = new WebSocket(wsUrl(port, "tcp"), { headers: auth });
  await once(talker, "open");
  const bytes = patternedBytes(2 ** 21, 4);
  talker.send(bytes);
  talker.close();
  expect((await buffer(await next())).equals(bytes)).toBe(true);
});

test("a local forward carries many connections, and passes resets on", async () => {
  const { ports } = await startWithBox();
  const forward = await ports.forward(await serveTcp((socket) => socket.pipe(socket)));
  onTestFinished(() => forward.close());
  expect(forward.host).toBe("127.0.0.1");
  await Promise.all(
    Array.from({ length: 12 }, async (_, seed) => {
      const bytes = patternedBytes(300_000, seed);
      expect((await buffer(connect(forward.port, forward.host).end(bytes))).equals(bytes)).toBe(true);
    }),
  );
  await expect(ports.forward(80, { localPort: forward.port })).rejects.toThrow("Cannot listen");

  const errors: Error[] = [];
  const closed = await ports.forward(closedPort, { onError: (error) => errors.push(error) });
  onTestFinished(() => closed.close());
  await expect(text(connect(closed.port, closed.host))).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(errors).toMatchObject([{ code: "port_closed" }]);
});

test("a mapping is REMOTE or LOCAL:REMOTE", () => {
  const mappings = ["80", "8080:80", "0:80", ":80"].flatMap((mapping) => collectMapping(mapping));
  expect(mappings).toEqual([80, 8080, 0, 0].map((localPort) => ({ localPort, port: 80 })));
  for (const bad of ["0", "80:0", "65536:80", "a:80", "1:2:3", ""]) expect(() => collectMapping(bad)).toThrow("REMOTE");
});
