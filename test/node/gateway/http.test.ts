import { once } from "node:events";
import * as http2 from "node:http2";
import { connect, createServer, type Socket } from "node:net";
import * as grpc from "@grpc/grpc-js";
import { describe, expect, it, onTestFinished } from "vitest";
import { bearer, call, clockAtPresent, heard, loan, mocks, openSandbox, root, secret } from "./harness.ts";

/** A host that answers each read with the next of these, exactly. */
async function scripted(...answers: (string | ((socket: Socket) => void))[]) {
  const got: string[] = [];
  const server = createServer((socket) =>
    socket.on("data", (data) => {
      got.push(data.toString("latin1"));
      const answer = answers.shift() ?? "";
      if (typeof answer === "string") socket.write(answer, "latin1");
      else answer(socket);
    }),
  );
  const listening = await mocks.listen(server);
  return { ...listening, got, url: `http://a.test:${listening.port}` };
}

const get = (path = "/", more = "") => `GET ${path} HTTP/1.1\r\nHost: a.test\r\n${more}\r\n`;
const last = "Connection: close\r\n";
const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

describe("HTTP/1.1", () => {
  it("passes both messages byte for byte", async () => {
    const request = `FROB /a//b?c=%zz HTTP/1.1\r\nx-B: 1\r\nhOST: a.test\r\nX-b: \xe9\xa0\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 1\r\n\r\n`;
    const response = `HTTP/1.1 299 So Be It\r\nb: 1\r\nA: 2\r\nB: 3\r\n${last}Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 2\r\n\r\n`;
    const host = await scripted(response);
    expect(await openSandbox().raw(host.url, request)).toBe(response);
    expect(host.got.join("")).toBe(request);
  });

  it("answers pipelined requests in order, with no body for HEAD, 204 and 304", async () => {
    const answers = [
      "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n",
      "HTTP/1.1 204 \r\n\r\n",
      "HTTP/1.1 103 Early\r\nLink: x\r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n",
      ok,
    ];
    const host = await scripted(...answers);
    const requests = get().replace("GET", "HEAD") + get() + get() + get("/", last);
    expect(await openSandbox().raw(host.url, requests)).toBe(answers.join(""));
    expect(host.connections()).toBe(1);
  });

  it("lets the host decide on 100-continue", async () => {
    const host = await mocks.serve("a.test");
    const request = openSandbox().start(host.url, { method: "PUT", headers: { Expect: "100-continue" } });
    await once(request, "continue");
    await once(request.end("body"), "response");
    expect(host.requests[0].body.toString()).toBe("body");
  });

  it("gives an HTTP/1.0 client no chunks", async () => {
    const host = await scripted("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n");
    expect(await openSandbox().raw(host.url, get().replace("1.1", "1.0"))).toBe("HTTP/1.1 200 OK\r\n\r\nok");
  });

  it.each([
    ["a length", "Content-Length: 9\r\n\r\nhalf", "end"],
    ["chunks", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "end"],
    ["no framing", "\r\nhalf", "resetAndDestroy"],
  ])("resets the guest when a body with %s is cut", async (_name, rest, how) => {
    let socket: Socket;
    const host = await scripted((accepted) => (socket = accepted).write(`HTTP/1.1 200 OK\r\n${rest}`));
    const stream = openSandbox().dial(host.url);
    stream.write(get());
    await once(stream, "readable");
    socket.write("x");
    socket[how]();
    expect((await heard(stream)).isWhole).toBe(false);
  });

  it.each([
    ["Content-Length: 2\r\nContent-Length: 2\r\n\r\nok", 200],
    ["Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 200],
    ["Content-Length: 2\r\nContent-Length: 1\r\n\r\nok", 502],
  ])("gives one length, or none, for a host's %j", async (rest, status) => {
    const host = await scripted(`HTTP/1.1 200 OK\r\n${rest}`);
    expect((await openSandbox().request(host.url)).statusCode).toBe(status);
  });

  it("repeats a GET that meets the close of an idle connection", async () => {
    const host = await scripted(ok, (socket) => socket.destroy(), ok);
    expect(await openSandbox().raw(host.url, get() + get("/", last))).toBe(ok + ok);
  });

  it("sends a POST on a new connection if the old one may be closing, and never twice", async () => {
    const host = await scripted(ok, (socket) => socket.destroy());
    const clock = clockAtPresent();
    const stream = openSandbox({ clock }).dial(host.url);
    stream.write(get());
    await once(stream, "data");
    clock.advance(2000);
    stream.write(get("/", last).replace("GET", "POST"));
    expect((await heard(stream)).text).toContain("HTTP/1.1 502 ");
    expect([host.connections(), host.got.length]).toEqual([2, 2]);
  });

  it("tells the host when the guest leaves a quiet stream", async () => {
    const host = await mocks.serve("a.test", { protocol: "http", handler: (_, response) => response.flushHeaders() });
    (await openSandbox().open(host.url)).socket.end();
    await expect.poll(host.openConnections).toBe(0);
  });

  it("reaches a host that speaks only HTTP/2", async () => {
    const server = http2.createSecureServer(await mocks.ca.issue(["a.test"]), (request, response) =>
      request.pipe(response),
    );
    const { port } = await mocks.listen(server);
    expect((await openSandbox().request(`https://a.test:${port}`, { method: "POST" }, "both")).text).toBe("both");
  });
});

describe("what could reach another host or path", () => {
  const post = (more: string, body = "") => get("/", more).replace("GET", "POST") + body;
  it.each([
    ["another Host", get().replace("a.test", "b.test"), 403],
    ["another port", get().replace("a.test", "a.test:1"), 403],
    ["two Hosts", get("/", "Host: b.test\r\n"), 400],
    ["no Host", "GET / HTTP/1.1\r\n\r\n", 400],
    ["an absolute target", get("http://b.test/"), 403],
    ["a target with a user", get("http://a.test@b.test/"), 403],
    ["CONNECT", "CONNECT a.test:80 HTTP/1.1\r\nHost: a.test\r\n\r\n", 403],
    ["a Connection that names Host", get("/", "Connection: host\r\n"), 400],
    ["a length and chunks", post("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400],
    ["two lengths", post("Content-Length: 0\r\nContent-Length: 5\r\n"), 400],
    ["a signed length", post("Content-Length: +5\r\n"), 400],
    ["an odd coding", post("Transfer-Encoding: xchunked\r\n"), 400],
    ["a space before a colon", post("Transfer-Encoding : chunked\r\n"), 400],
    ["a folded header", get("/", "A: b\r\n Host: b.test\r\n"), 400],
    ["a bare CR", get("/", "A: b\rHost: b.test\r\n"), 400],
    ["an endless head", get("/", "A: b\r\n".repeat(20_000)), 400],
  ])("refuses %s without dialling", async (_name, request, status) => {
    const host = await scripted();
    const stream = openSandbox().dial(host.url).end(request);
    expect((await heard(stream)).text).toMatch(new RegExp(`^HTTP/1.1 ${status} `));
    expect(host.connections()).toBe(0);
  });

  it("refuses another name in SNI or in :authority", async () => {
    const host = await mocks.serve("a.test", { protocol: "h2" });
    const box = openSandbox();
    const createConnection = () => box.connectTls(host.to, { servername: "b.test" });
    expect((await box.request(host.url, { createConnection })).text).toContain("handshake is for b.test");
    expect((await call(box.session(host.url), { ":authority": "b.test" })).head[":status"]).toBe(403);
    expect([host.connections(), box.reasons()]).toEqual([0, ["HostMismatch", "HostMismatch"]]);
  });

  it("judges what follows an upgrade that the host declined, and never offers h2c", async () => {
    const host = await scripted(ok, ok);
    const box = openSandbox({ rules: [{ host: "a.test", ports: ["*"], paths: ["/open"] }] });
    const offer = (protocol: string) => get("/open", `Connection: Upgrade\r\nUpgrade: ${protocol}\r\n`);
    expect(await box.raw(host.url, offer("websocket") + offer("h2c") + get("/shut", last))).toContain(
      `${ok}HTTP/1.1 403`,
    );
    expect(host.got).toEqual([offer("websocket"), get("/open")]);
  });

  it("opens no tunnel for a 101 that was not asked for", async () => {
    const host = await scripted("HTTP/1.1 101 Go\r\nUpgrade: h2c\r\n\r\n");
    expect((await openSandbox().request(host.url)).statusCode).toBe(502);
  });
});

describe("HTTP/2", () => {
  it.each(["https", "h2"] as const)("carries many requests at once to a host with %s", async (protocol) => {
    const host = await mocks.serve("a.test", { protocol, handler: (request, response) => request.pipe(response) });
    const session = openSandbox().session(host.url);
    const bodies = ["a", "b", "c"].map((letter) => letter.repeat(400_000));
    const answers = await Promise.all(
      bodies.map((body) => call(session, { ":method": "POST", cookie: ["a=1", "b=2"] }, body)),
    );
    expect(answers.map(({ text }, index) => text === bodies[index])).toEqual([true, true, true]);
    expect(host.requests[0].headers.cookie).toBe("a=1; b=2");
    expect(host.connections()).toBe(protocol === "h2" ? 1 : 3);
  });

  it("does not take a reset with no error for the end of a body", async () => {
    let stream: http2.ServerHttp2Stream;
    const server = http2.createSecureServer(await mocks.ca.issue(["a.test"]));
    server.on("stream", (opened) => ((stream = opened).respond(), stream.write("half")));
    const response = await openSandbox().open(`https://a.test:${(await mocks.listen(server)).port}`);
    await once(response, "readable");
    stream.destroy();
    expect((await heard(response)).isWhole).toBe(false);
  });

  it.each([200, 204])("resets no stream that the host has finished with a %i", async (status) => {
    const host = await mocks.listen(http2.createServer((_, response) => response.writeHead(status).end("ok")));
    let sent = "";
    const tap = await mocks.listen(
      createServer((socket) => {
        socket.on("data", (data) => (sent += data.toString("latin1")));
        socket.pipe(connect(host.port, "127.0.0.1").on("error", () => undefined)).pipe(socket);
      }),
    );
    const session = openSandbox().session(`http://a.test:${tap.port}`);
    for (const body of [undefined, "up", undefined]) await call(session, { ":method": "POST" }, body);
    const headOfReset = "\0\0\x04\x03\0";
    expect(sent.includes(headOfReset)).toBe(false);
  });

  it("cancels the host's stream when the guest cancels its own", async () => {
    let closed: Promise<unknown>;
    const handler = (_, response) => ((closed = once(response, "close")), response.write("x"));
    const host = await mocks.serve("a.test", { protocol: "h2", handler });
    const stream = openSandbox().session(host.url).request();
    await once(stream, "data");
    stream.close(http2.constants.NGHTTP2_CANCEL);
    await expect(closed).resolves.toBeDefined();
  });

  it.each(["TLS", "cleartext"])("carries gRPC streams and trailers over %s", async (transport) => {
    const isTls = transport === "TLS";
    const same = (bytes: Buffer) => bytes;
    const codec = {
      requestSerialize: same,
      requestDeserialize: same,
      responseSerialize: same,
      responseDeserialize: same,
    };
    const server = new grpc.Server();
    onTestFinished(() => server.forceShutdown());
    let authorization: unknown;
    const chat = (stream: grpc.ServerDuplexStream<Buffer, Buffer>) => {
      [authorization] = stream.metadata.get("authorization");
      stream.on("data", (data) => stream.write(data));
      stream.on("end", () => stream.emit("error", { code: grpc.status.ABORTED, details: "enough" }));
    };
    server.addService({ chat: { path: "/t/chat", requestStream: true, responseStream: true, ...codec } }, { chat });
    const { cert, key } = await mocks.ca.issue(["a.test"]);
    const pair = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
    const own = isTls ? grpc.ServerCredentials.createSsl(null, [pair]) : grpc.ServerCredentials.createInsecure();
    const port = await new Promise<number>((resolve) =>
      server.bindAsync("127.0.0.1:0", own, (_, bound) => resolve(bound)),
    );

    // Its clock stands still, so no message can be waiting for a pause.
    const rules = [{ host: "a.test", ports: [port], paths: ["/t/chat"] }];
    const box = openSandbox({ rules, credentials: [loan()], clock: clockAtPresent() });
    const door = await mocks.listen(
      createServer({ allowHalfOpen: true }, (socket) => box.egress.accept({ host: "a.test", port }, socket)),
    );
    const trust = isTls ? grpc.credentials.createSsl(Buffer.from(root.cert)) : grpc.credentials.createInsecure();
    const names = { "grpc.ssl_target_name_override": "a.test", "grpc.default_authority": "a.test" };
    const client = new grpc.Client(`ipv4:127.0.0.1:${door.port}`, trust, { ...names, "grpc.enable_http_proxy": 0 });
    onTestFinished(() => client.close());
    const metadata = new grpc.Metadata();
    metadata.set("authorization", bearer.Authorization);
    const stream = client.makeBidiStreamRequest("/t/chat", same, same, metadata);
    stream.write(Buffer.from("ping"));
    expect(String((await once(stream, "data"))[0])).toBe("ping");
    expect((await once(stream.end(), "error"))[0]).toMatchObject({ code: grpc.status.ABORTED, details: "enough" });
    expect(authorization).toBe(isTls ? `Bearer ${secret}` : bearer.Authorization);
    const [denied] = await once(client.makeBidiStreamRequest("/t/other", same, same), "error");
    expect(denied).toMatchObject({ code: grpc.status.PERMISSION_DENIED, details: expect.stringContaining("/t/other") });
  });
});
