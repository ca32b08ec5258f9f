import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { buildPreviewServer } from "../../../../src/control-plane/api/ports/previews/server.ts";
import { siteOf } from "../../../../src/control-plane/api/ports/previews/site.ts";
import { readGrant, signGrant } from "../../../../src/control-plane/api/ports/previews/token.ts";
import { laggingStore } from "../doubles.ts";
import { startReplica, type TestApi } from "../harness.ts";
import { small } from "../session-harness.ts";
import { closedPort, listen, send, serveEcho, serveHttp, servePorts, startWithBox } from "./harness.ts";

const navigation = { "sec-fetch-mode": "navigate" };
const tokenIn = (url: string) => /[0-9a-z]{61}/.exec(url)![0];

async function listenForPreviews({ app }: TestApi): Promise<string> {
  const { server, close } = buildPreviewServer(app);
  onTestFinished(close);
  return `http://127.0.0.1:${await listen(server)}`;
}

/** `visit` sends a URL of any host to the preview server, so that no name is looked up. */
async function startPreviews(url?: string, isLocal = false) {
  let listener: string | undefined = undefined;
  const previews = { url: () => url ?? listener, isLocal };
  const started = await startWithBox({ previews });
  const at = (listener = await listenForPreviews(started.api));
  const visit = (to: string, headers: Record<string, string> = {}) => {
    const [, host = "", path] = /^\w+:\/\/([^/]+)(.*)$/.exec(to)!;
    return send(at, { path, headers: { host, ...headers } });
  };
  return { ...started, previews, listener: at, visit };
}

test("a token fits in a DNS label, and no changed or foreign one is read", () => {
  const key = randomBytes(32);
  const grant = { kind: "session", uid: randomUUID(), port: 65_535, expiresAtMs: 4e12 } as const;
  const token = signGrant(key, grant);
  expect(token).toMatch(/^[0-9a-z]{1,63}$/);
  expect(readGrant(key, token)).toEqual(grant);
  expect(readGrant(randomBytes(32), token)).toBeUndefined();
  const changed = Array.from(
    token,
    (digit, at) => token.slice(0, at) + (digit === "0" ? "1" : "0") + token.slice(at + 1),
  );
  for (const other of [...changed, "z".repeat(61), `${token}0`, ""]) expect(readGrant(key, other)).toBeUndefined();
});

test.each(["https://a.test/previews", "https://a.*.test", "https://p-*.a.test"])("%s cannot serve previews", (url) => {
  expect(() => siteOf({ url: () => url })).toThrow("no path");
});

test("a URL works as given, keeps its token and API keys from the guest, and ends at its expiry", async () => {
  const { api, auth, ports, listener, visit } = await startPreviews();
  const { port, seen } = await serveEcho();
  const { url, expiresAt } = await ports.preview(port, { ttlSeconds: 60 });
  expect(Date.parse(expiresAt)).toBe(api.clock.now() + 60_000);

  const headers = { ...auth, referer: `${url}page`, origin: listener, "x-original-uri": url };
  expect(await (await fetch(`${url}a%2F%?b`, { method: "POST", body: "hi", headers })).text()).toBe("hi");
  const local = `http://localhost:${port}`;
  expect(seen[0]).toMatchObject({ url: "/a%2F%?b", headers: { origin: local, referer: `${local}/page` } });
  expect(seen[0]!.rawHeaders.join()).not.toMatch(new RegExp(`${tokenIn(url)}|${api.operatorKey}`));
  await visit(url, { authorization: "Bearer own" });
  expect(seen[1]!.headers.authorization).toBe("Bearer own");

  for (const path of ["/", "/healthz", "/v1/sandboxes", `/${"0".repeat(61)}/`]) {
    expect((await visit(listener + path, auth)).code).toBe("unauthenticated");
  }
  expect((await fetch(api.url + new URL(url).pathname)).status).toBe(404);
  expect((await visit((await ports.preview(closedPort)).url)).code).toBe("port_closed");
  await expect(ports.preview(port, { ttlSeconds: 8 * 86_400 })).rejects.toMatchObject({ code: "invalid_request" });

  const socket = new WebSocket(url);
  await once(socket, "open");
  socket.send("ping");
  expect(String((await once(socket, "message"))[0])).toBe("ping");
  const endless = await ports.preview(await serveHttp((_, response) => response.flushHeaders()), { ttlSeconds: 60 });
  const stream = await fetch(endless.url);
  api.clock.advance(60_000);
  await Promise.all([once(socket, "close"), expect(stream.text()).rejects.toThrow()]);
  expect((await visit(url)).code).toBe("preview_expired");
  expect((await once(new WebSocket(url), "unexpected-response"))[1].statusCode).toBe(410);
  expect(api.log.join()).not.toContain(tokenIn(url));
});

test("any replica serves a URL, even one that lags, and a name that is made again gains nothing", async () => {
  const { backend, client, previews, visit } = await startPreviews();
  const store = laggingStore(backend.store);
  const other = await startReplica(backend, { previews, store: store.store, coordination: backend.coordination });
  const first = await startReplica(backend, { previews, coordination: backend.coordination });
  servePorts(other.guest);
  const elsewhere = await listenForPreviews(other);
  const { port } = await serveEcho();

  store.stall();
  await client.sandboxes.create({ name: "new", ...small });
  const { url } = (await first.call(`POST /v1/sandboxes/new/ports/${port}/preview`)).body;
  const there = () => send(elsewhere + new URL(url).pathname);
  expect((await there()).status).toBe(200);
  store.resume();

  const reads = store.reads;
  expect((await send(`${elsewhere}/${"1".repeat(61)}/`)).status).toBe(401);
  expect(store.reads).toBe(reads);

  await client.sandboxes.delete("new");
  await client.sandboxes.create({ name: "new", ...small });
  expect((await visit(url)).code).toBe("not_found");
  await expect.poll(async () => (await there()).code, { interval: 5 }).toBe("not_found");
});

test("a preview wakes an idle session and not a paused one, whose name it does not tell", async () => {
  const { backend, client, visit } = await startPreviews();
  const { sandbox } = await client.sessions.create({ name: "work", ...small });
  await backend.node.sessions.end(sandbox!.uid, "Idle");
  await backend.node.move(sandbox!.name, { reason: "Slept", message: "It has ended." });
  const phase = async () => (await client.sessions.get("work")).phase;
  await expect.poll(phase, { interval: 5 }).toBe("Idle");

  const { url } = await client.session("work").ports.preview((await serveEcho()).port);
  expect(await phase()).toBe("Idle");
  expect([(await visit(url)).status, await phase()]).toEqual([200, "Running"]);

  await client.sessions.pause("work");
  const { code, bytes } = await visit(url);
  expect([code, String(bytes).includes("work"), await phase()]).toEqual(["session_paused", false, "Paused"]);
});

/** Sets cookies, and redirects to its own absolute URL. Its body is the cookies that it got. */
const serveApp = () =>
  serveHttp(({ headers }, response) => {
    const cookies = ["id=1; Domain=example.net; HttpOnly", "space-preview=mine"];
    const location = `http://${headers.host}/login`;
    response.writeHead(302, { location, "set-cookie": cookies, "clear-site-data": '"*"' }).end(headers.cookie);
  });

test("under a wildcard each preview has an origin, which its cookies cannot leave", async () => {
  const { ports, visit } = await startPreviews("https://*.previews.example.net");
  const { url } = await ports.preview(await serveApp());
  expect(url).toMatch(/^https:\/\/\w{61}\.previews\.example\.net\/$/);
  const { headers, bytes } = await visit(`${url}app.js`, { ...navigation, cookie: "id=1" });
  expect(headers).toMatchObject({ location: `${url}login`, "set-cookie": ["id=1; HttpOnly"] });
  expect([headers["referrer-policy"], headers["clear-site-data"], String(bytes)]).toEqual([
    "same-origin",
    undefined,
    "id=1",
  ]);
  expect((await visit(`https://x.previews.example.net/${tokenIn(url)}/`)).status).toBe(401);
});

test("on loopback a browser is sent to an origin in .localhost, and other clients stay", async () => {
  const { ports, listener, visit } = await startPreviews(undefined, true);
  const { url } = await ports.preview(await serveApp());
  expect((await visit(url)).headers.location).toBe(`${url}login`);
  const own = `http://${tokenIn(url)}.localhost:${new URL(listener).port}`;
  expect((await visit(`${url}a?b`, navigation)).headers.location).toBe(`${own}/a?b`);
  expect((await visit(`${own}/a?b`, navigation)).headers.location).toBe(`${own}/login`);
});

test("on one shared origin a browser gets a cookie, which the guest neither sees nor sets", async () => {
  const origin = "https://previews.example.net";
  const { ports, visit } = await startPreviews(origin);
  const { url } = await ports.preview(await serveApp());
  const entered = await visit(`${url}/example.com`, navigation);
  expect(entered.headers.location).toBe(`${origin}//example.com`);
  const [cookie, ...attributes] = entered.headers["set-cookie"]![0]!.split("; ");
  expect(attributes).toEqual(["Path=/", "Max-Age=3600", "HttpOnly", "SameSite=Lax", "Secure"]);

  const { headers, bytes } = await visit(`${origin}/app.js`, { cookie: `${cookie}; id=1` });
  expect(headers).toMatchObject({ location: `${origin}/login`, "set-cookie": ["id=1; HttpOnly"], vary: "Cookie" });
  expect(String(bytes)).toBe("id=1");
  expect((await visit(`${origin}/sw.js`, { cookie: cookie!, "service-worker": "script" })).status).toBe(403);
});

test("with no address for previews, the refusal names the setting", async () => {
  await expect((await startWithBox()).ports.preview(80)).rejects.toThrow("SPACE_PREVIEW_URL");
});
