import { createHash } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { buffer, text } from "node:stream/consumers";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { cliOf } from "../support/cli.ts";
import { patternedBytes } from "../support/patterned-bytes.ts";
import { startServer } from "../support/server.ts";

/** Like a dev server, it binds to loopback and refuses any Host but its own. Port 7000 echoes, and 7001 resets. */
const servers = String.raw`
import base64, hashlib, http.server, socket, socketserver, struct, threading, time

class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        host = self.headers["Host"].encode()
        if host != b"localhost:%d" % self.server.server_address[1] or "Authorization" in self.headers:
            return self.answer(403, host)
        if self.path == "/slow":
            time.sleep(4)
        if "Upgrade" not in self.headers:
            return self.answer(200, host)
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "websocket")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.end_headers()
        self.wfile.write(bytes([0x81, len(host)]) + host)
        self.close_connection = True

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, hashlib.sha256(body).digest() + body)

class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read())

class Reset(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(1)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()

Four = socketserver.ThreadingTCPServer
class Six(Four):
    address_family = socket.AF_INET6

for server in Four(("127.0.0.1", 8004), Web), Six(("::1", 8006), Web), Four(("127.0.0.1", 7001), Reset), Four(("127.0.0.1", 7000), Echo):
    threading.Thread(target=server.serve_forever).start()
`;

const server = await startServer({ SPACE_WARM_POOL: "0" });
afterAll(() => server.stop());
const { client } = server;
const { ports, processes } = client.session("web");
const cli = cliOf(server);
const bytes = patternedBytes(2 ** 20, 1);

async function echoed(data: Buffer): Promise<Buffer> {
  return buffer((await ports.connect(7000)).end(data));
}

test("a port is closed until a server listens on it", async () => {
  await client.sessions.create({ name: "web" });
  await expect(ports.fetch(8004)).rejects.toMatchObject({ code: "port_closed" });
  await processes.start({ command: ["python3", "-c", servers] });
  await expect.poll(() => echoed(Buffer.from("up")).then(String), { timeout: 60_000 }).toBe("up");
});

test.each([8004, 8006])("a loopback server on port %d sees one Host over HTTP and WebSocket", async (port) => {
  expect(await (await ports.fetch(port)).text()).toBe(`localhost:${port}`);
  const url = `${server.url.replace("http", "ws")}/v1/sessions/web/ports/${port}/http/`;
  const socket = new WebSocket(url, { headers: { authorization: `Bearer ${server.apiKey}` } });
  expect(String((await once(socket, "message"))[0])).toBe(`localhost:${port}`);
  await once(socket, "close");
});

test("bytes are exact both ways, and a reset is not an end", async () => {
  const reply = await ports.fetch(8004, "/", { method: "PUT", body: bytes });
  const expected = Buffer.concat([createHash("sha256").update(bytes).digest(), bytes]);
  expect(Buffer.from(await reply.arrayBuffer()).equals(expected)).toBe(true);

  const doomed = await ports.connect(7001);
  doomed.write("x");
  await expect(text(doomed)).rejects.toMatchObject({ code: "connection_reset" });
  await expect(ports.fetch(7001)).rejects.toMatchObject({ code: "bad_reply" });
});

test("space port-forward says where it listens, and carries half-closed connections", async () => {
  const running = cli.start("port-forward", "web", "0:7000", "0:8006");
  onTestFinished(() => void running.child.kill());
  const lines = /^Forwarding 127\.0\.0\.1:(\d+) -> 7000\nForwarding 127\.0\.0\.1:\d+ -> 8006\n$/;
  await expect.poll(running.stdout, { timeout: 30_000 }).toMatch(lines);
  const port = Number(lines.exec(running.stdout())![1]);
  for (const echo of await Promise.all([1, 2, 3].map(() => buffer(connect(port, "127.0.0.1").end(bytes))))) {
    expect(echo.equals(bytes)).toBe(true);
  }
  running.child.kill("SIGINT");
  expect(await running.done).toMatchObject({ code: 130, stderr: "" });
});

test("a preview wakes an idle session, and an open request keeps it awake", async () => {
  const url = (await cli.run("preview", "web", "8004", "--ttl", "10m")).stdout.trim();
  expect(new URL(url).origin).not.toBe(server.url);
  await client.sessions.patch("web", { idleSeconds: 2 });
  await expect.poll(async () => (await client.sessions.get("web")).phase, { timeout: 60_000 }).toBe("Idle");

  expect(await (await fetch(`${url}slow`)).text()).toBe("localhost:8004");
  expect(server.log()).not.toMatch(new RegExp(`${new URL(url).pathname.slice(1, -1)}|Nothing caught`));
});
