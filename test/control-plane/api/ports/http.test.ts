import { once } from "node:events";
import { request, type ServerResponse } from "node:http";
import { connect, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { patternedBytes } from "../../../support/patterned-bytes.ts";
import { startWithSession } from "../session-harness.ts";
import { closedPort, serveBytes, serveEcho, serveHttp, servePorts, serveTcp, startWithBox } from "./harness.ts";

test("methods, paths, queries and bodies arrive as they were sent", async () => {
  const { ask } = await startWithBox();
  const { port, seen } = await serveEcho();

  for (const path of ["/", "/a%2Fb/%zz/100%/%ff?x=1&x=2&%=%", "//a/../b/./;c", "/?", `/${"long".repeat(500)}`]) {
    expect((await ask(port, path)).status, path).toBe(200);
    expect(seen.at(-1)).toMatchObject({ url: path, headers: { host: `localhost:${port}` } });
  }
  await ask(port, "?bare");
  expect(seen.at(-1)!.url).toBe("/?bare");

  for (const method of ["HEAD", "OPTIONS", "POST", "PROPFIND", "QUERY"]) {
    expect((await ask(port, "/", { method })).status, method).toBe(200);
    expect(seen.at(-1)!.method).toBe(method);
  }

  const body = patternedBytes(3 * 2 ** 20, 1);
  const framings = [{ "content-length": String(body.length) }, { "transfer-encoding": "chunked" }];
  for (const [method, type, framing] of [
    ["POST", "application/json", framings[0]],
    ["DELETE", "not a type", framings[1]],
    ["GET", "text/plain", { ...framings[0], connection: "keep-alive, content-length" }],
  ] as const) {
    const headers = { ...framing, "content-type": type } as Record<string, string>;
    expect((await ask(port, "/", { method, body, headers })).bytes.equals(body), method).toBe(true);
    expect(seen.at(-1)!.headers["content-type"]).toBe(type);
  }
});

test("the API key stays outside, and the guest can be given an Authorization of its own", async () => {
  const { api, ask, ports } = await startWithBox();
  const { port, seen } = await serveEcho();
  await ask(port, "/", {
    headers: { "x-api-key": api.operatorKey, "X-Twice": ["1", "2"], "proxy-authorization": "p" },
  });
  expect(seen[0]!.rawHeaders).toEqual([
    "Host",
    `localhost:${port}`,
    "X-Twice",
    "1",
    "X-Twice",
    "2",
    "Connection",
    "close",
  ]);

  await ports.fetch(port, "/../../../../keys", { headers: { authorization: "Basic b3du" } });
  expect(seen[1]).toMatchObject({ url: "/keys", headers: { authorization: "Basic b3du" } });
  expect(seen[1]!.rawHeaders.join()).not.toContain(api.operatorKey);
});

test("a reply cannot act on the API's origin, or lead a client with its key elsewhere", async () => {
  const { ask, mount } = await startWithBox();
  const hostile = ["Set-Cookie", "Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc", "Service-Worker-Allowed"]
    .concat("Access-Control-Allow-Origin", "Link", "Refresh", "NEL", "X-Accel-Redirect", "WWW-Authenticate")
    .concat("Content-Security-Policy", "Cache-Control", "Space-Guest-Location");
  const disposition = 'attachment; filename="\xe6\x97\xa5"';
  const head = `${hostile.map((name) => `${name}: evil\r\n`).join("")}X-App: 1\r\nX-App: 2\r\nContent-Length: 2`;
  const { status, headers } = await ask(
    await serveBytes(`HTTP/1.1 418 Tea\r\n${head}\r\nContent-Disposition: ${disposition}\r\n\r\nok`),
  );
  expect(status).toBe(418);
  expect(Object.keys(headers).filter((name) => String(headers[name]).includes("evil"))).toEqual([
    "space-guest-www-authenticate",
  ]);
  expect(headers).toMatchObject({ "content-security-policy": "sandbox", "x-app": "1, 2", "content-length": "2" });
  expect(headers["content-disposition"]).toBe(disposition);

  const port = await serveHttp(({ headers: { to } }, response) => response.writeHead(307, { location: to }).end());
  const follow = async (to: string) => (await ask(port, "/a/b", { headers: { to } })).headers;
  for (const [to, path] of [
    ["c?d", "/a/c?d"],
    ["/v1/keys", "/v1/keys"],
    ["../../%2e%2e/..\\../keys", "/keys"],
    [`http://localhost:${port}/x`, "/x"],
  ] as const) {
    expect((await follow(to)).location).toBe(mount(port) + path);
  }
  for (const to of ["https://example.com/", "//example.com", "http://localhost:1/", "http://["]) {
    const { location, "space-guest-location": withheld } = await follow(to);
    expect([location, withheld]).toEqual([undefined, to]);
  }
});

test("events stream as they come, and a caller that leaves ends the guest's request", async () => {
  const { ports } = await startWithBox();
  let stream!: ServerResponse;
  const port = await serveHttp((_, response) => (stream = response).flushHeaders());
  const reader = (await ports.fetch(port)).body!.getReader();
  for (const event of ["data: 1\n\n", "data: 2\n\n"]) {
    stream.write(event);
    expect(Buffer.from((await reader.read()).value).toString()).toBe(event);
  }
  await Promise.all([once(stream, "close"), reader.cancel()]);
});

test("a WebSocket keeps its subprotocol, its frames and its close code, and sees the same Host", async () => {
  const { api, auth, wsUrl } = await startWithBox();
  const { port, seen } = await serveEcho();
  const socket = new WebSocket(wsUrl(port, "http/ws%?a=1"), ["one", "two"], { headers: auth });
  await once(socket, "open");
  expect(socket.protocol).toBe("two");
  expect(seen[0]).toMatchObject({ url: "/ws%?a=1", headers: { host: `localhost:${port}` } });
  expect(seen[0]!.rawHeaders.join()).not.toContain(api.operatorKey);

  for (const message of ["héllo", patternedBytes(2 * 2 ** 20, 2)]) {
    socket.send(message);
    const [data, isBinary] = await once(socket, "message");
    expect([data.equals(Buffer.from(message)), isBinary]).toEqual([true, typeof message !== "string"]);
  }
  socket.send("bye");
  expect((await once(socket, "close")).map(String)).toEqual(["4321", "as asked"]);

  const page = "no".repeat(2 ** 19);
  const refusing = await serveHttp((_, response) => response.writeHead(403).end(page));
  const [, refusal] = await once(new WebSocket(wsUrl(refusing, "http/"), { headers: auth }), "unexpected-response");
  expect([refusal.statusCode, (await text(refusal)).length]).toEqual([403, page.length]);
});

test("a closed port, and a reply that is not HTTP, are problems with a code", async () => {
  const { ask, ports } = await startWithBox();
  await expect(ports.fetch(closedPort)).rejects.toMatchObject({ code: "port_closed" });
  for (const port of [0, 65_536]) expect((await ask(port)).code).toBe("invalid_request");
  for (const reply of [
    "",
    "SSH-2.0-OpenSSH\r\n",
    "HTTP/1.1 099 Low\r\n\r\n",
    "HTTP/1.1 101 Unasked\r\n\r\n",
    "HTTP/1.1 101 Unasked\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "HTTP/1.1 200 OK\r\nX-Control: a\x00b\r\n\r\n",
    `HTTP/1.1 200 OK\r\n${"X-Endless: header\r\n".repeat(5000)}`,
    `${"HTTP/1.1 103 Early Hints\r\n\r\n".repeat(100)}HTTP/1.1 200 OK\r\n\r\n`,
  ]) {
    expect((await ask(await serveBytes(reply))).code, reply.slice(0, 60)).toBe("bad_reply");
  }
});

test("a reply that has no body cannot claim the next one's bytes on the caller's connection", async () => {
  const { ports } = await startWithBox();
  const reply = await ports.fetch(await serveBytes("HTTP/1.1 204 No Content\r\nContent-Length: 30\r\n\r\n"));
  expect([reply.status, reply.headers.get("content-length")]).toEqual([204, null]);
});

test("a body that is cut never looks whole, whichever way it goes", async () => {
  const { api, ask, auth, mount, ports } = await startWithBox();
  for (const rest of ["Content-Length: 9\r\n\r\npart", "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"]) {
    await expect(ask(await serveBytes(`HTTP/1.1 200 OK\r\n${rest}`))).rejects.toThrow();
  }
  expect(String((await ask(await serveBytes("HTTP/1.0 200 OK\r\n\r\nwhole"))).bytes)).toBe("whole");

  let guestSide!: Socket;
  const port = await serveTcp((socket) =>
    (guestSide = socket).once("data", () => socket.write("HTTP/1.0 200 OK\r\n\r\n")),
  );
  const unframed = await ports.fetch(port);
  guestSide.resetAndDestroy();
  await expect(unframed.text()).rejects.toThrow();

  const old = connect(Number(new URL(api.url).port), "127.0.0.1");
  old.write(`GET ${mount(port)}/ HTTP/1.0\r\nAuthorization: ${auth.authorization}\r\n\r\n`);
  await once(old, "data");
  guestSide.resetAndDestroy();
  await expect(once(old, "end")).rejects.toMatchObject({ code: "ECONNRESET" });

  const echo = await serveEcho();
  const upload = request(`${api.url}${mount(echo.port)}/`, { method: "PUT", headers: auth });
  upload.on("error", () => undefined).write("part");
  await once(upload, "response");
  upload.destroy();
  await expect.poll(() => echo.seen[0]!.destroyed, { interval: 5 }).toBe(true);
  expect(echo.seen[0]!.complete).toBe(false);
});

test("a read key and another tenant reach no port, and revoking a key ends its forwards", async () => {
  const { api, ask, mount, wsUrl } = await startWithBox();
  const { port } = await serveEcho();
  const as = async (tenant: string, scope: "read" | "write") => ({
    authorization: `Bearer ${await api.addKey(tenant, scope)}`,
  });
  for (const [headers, status] of [
    [await as("default", "read"), 403],
    [await as("other", "write"), 404],
  ] as const) {
    expect((await ask(port, "/", { headers })).status).toBe(status);
    const [, refusal] = await once(new WebSocket(wsUrl(port, "tcp"), { headers }), "unexpected-response");
    expect(refusal.statusCode).toBe(status);
  }
  expect(api.reached).toEqual([]);

  const headers = await as("default", "write");
  const stream = await fetch(api.url + mount(await serveHttp((_, response) => response.flushHeaders())), { headers });
  const sockets = ["http/", "tcp"].map((rest) => new WebSocket(wsUrl(port, rest), { headers }));
  await Promise.all(sockets.map((socket) => once(socket, "open")));
  const ends = Promise.all([...sockets.map((socket) => once(socket, "close")), stream.text().catch(() => "cut")]);
  await api.call("DELETE /v1/keys/write");
  expect((await ends).map(String)).toEqual(["1006,", expect.stringMatching(/^1011,unauthenticated/), "cut"]);
});

test("a call wakes an idle session, and not a paused one", async () => {
  const { api, client, sessions, endVm } = await startWithSession();
  servePorts(api.guest);
  const { port } = await serveEcho();
  await endVm("Slept");
  expect((await client.session("work").ports.fetch(port)).status).toBe(200);
  await sessions.pause("work");
  await expect(client.session("work").ports.connect(port)).rejects.toMatchObject({ code: "session_paused" });
});
