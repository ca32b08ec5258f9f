import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { createServer as createTlsServer } from "node:tls";
import { inspect } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { stderrProgress } from "../../../src/clients/cli/progress.ts";
import { installPackages } from "../../../src/node/host/packages.ts";
import { openOutbound } from "../../../src/protocol/outbound/open.ts";
import { startMockHosts, type MockHost, type MockHosts } from "../../support/mock-hosts.ts";
import { freePort } from "../../support/redis.ts";
import { startService } from "../../support/service.ts";

const never = new AbortController().signal;
const password = "dummy-password";
const banner = "0123456789".repeat(10_000);

let mocks: MockHosts;
let secure: MockHost;
/** On a port to which the proxy refuses CONNECT, as many do for 80. */
let plain: MockHost;
let talkerPort: number;
let proxyPort: number;
let proxy: Awaited<ReturnType<typeof startService>>;

beforeAll(async () => {
  await installPackages({ "tinyproxy-bin": "/usr/bin/tinyproxy" }, stderrProgress());
  mocks = await startMockHosts(["a.test", "x.b.test", "proxy.test"]);
  secure = await mocks.serve("a.test");
  plain = await mocks.serve("x.b.test", { protocol: "http" });
  talkerPort = (await mocks.listen(createServer((socket) => socket.end(banner)))).port;
  proxyPort = await freePort();
  const config = `Listen 127.0.0.1\nPort ${proxyPort}\nLogFile "log"\nLogLevel Connect\nBasicAuth space ${password}
    ConnectPort ${secure.port}\nConnectPort ${talkerPort}\n`;
  proxy = await startService({
    program: "/usr/bin/tinyproxy",
    files: { config },
    args: () => ["-d", "-c", "config"],
    ready: () => once(connect(proxyPort, "127.0.0.1").end().resume(), "connect"),
  });
});
afterAll(async () => {
  mocks?.stop();
  await proxy?.stop();
});

const through = (url = `http://space:${password.replace("-", "%2D")}@proxy.test:${proxyPort}`, except: string[] = []) =>
  openOutbound({ ...mocks.settings, proxy: { url, except } });

test("the proxy is given the checked address, and the host sees nothing of the proxy's login", async () => {
  expect(await (await through().fetch(secure.url)).text()).toBe("hello from a.test");
  const log = await readFile(join(proxy.folder, "log"), "utf8");
  expect(log).toContain(`CONNECT 127.0.0.1:${secure.port}`);
  expect(log).not.toContain("a.test");
  expect(secure.requests.at(-1)).toMatchObject({ servername: "a.test" });
  expect(secure.requests.at(-1)?.headers).not.toHaveProperty("proxy-authorization");
});

test("a host's certificate is verified through the proxy too", async () => {
  const connecting = through().connectTls({ host: "x.b.test", port: secure.port }, [], never);
  await expect(connecting).rejects.toMatchObject({ reason: "CertificateInvalid" });
});

test("a server that speaks first loses no byte, also to a reader that keeps pausing", async () => {
  const to = { host: "a.test", port: talkerPort };
  expect(await text(await through().connect(to, never))).toBe(banner);

  let read = "";
  const buffer = Buffer.alloc(999);
  const callback = (length: number) => {
    setImmediate(() => {
      read += buffer.toString("utf8", 0, length);
      socket.resume();
    });
    return false;
  };
  const socket: Socket = await through().connect(to, never, { buffer, callback });
  expect(socket.isPaused()).toBe(true);
  socket.resume();
  await expect.poll(() => read.length).toBe(banner.length);
  expect(read).toBe(banner);
});

test("a proxy behind TLS is verified, and carries TLS", async () => {
  const front = async (name: string) => {
    const relay = (client: Socket) => {
      const onward = connect(proxyPort, "127.0.0.1").on("error", () => client.destroy());
      client
        .on("error", () => onward.destroy())
        .pipe(onward)
        .pipe(client);
    };
    const { port } = await mocks.listen(createTlsServer(await mocks.ca.issue([name]), relay));
    return through(`https://space:${password}@proxy.test:${port}`);
  };
  expect(await (await (await front("proxy.test")).fetch(secure.url)).text()).toBe("hello from a.test");
  await expect((await front("other.test")).fetch(secure.url)).rejects.toThrow("proxy failed (CertificateInvalid)");
});

test("a port that the proxy refuses is explained, and is not dialled behind its back", async () => {
  const before = plain.connections();
  await expect(through().fetch(plain.url)).rejects.toThrow(`must let it CONNECT to port ${plain.port}`);
  expect(plain.connections()).toBe(before);
});

test.each(["x.b.test", "b.test", ".b.test", "*.b.test", "*", "127.0.0.0/8", "127.0.0.1"])(
  "the exception %s is dialled directly",
  async (exception) => {
    expect((await through(undefined, [exception]).fetch(plain.url)).status).toBe(200);
  },
);

test("no error holds the password", async () => {
  const failure = (url: string) => (async () => through(url).fetch(secure.url))().catch((error: unknown) => error);
  const failures = {
    "correct the user and password": await failure(`http://nobody:${password}@proxy.test:${proxyPort}`),
    "proxy failed (ECONNREFUSED)": await failure(`http://space:${password}@proxy.test:${await freePort()}`),
    "URL is invalid": await failure(`space:${password}@proxy.test`),
  };
  for (const [words, error] of Object.entries(failures)) {
    expect(String(error)).toContain(words);
    expect(inspect(error, { depth: null })).not.toContain(password);
  }
});
