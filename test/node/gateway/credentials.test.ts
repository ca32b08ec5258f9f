import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import * as zlib from "node:zlib";
import { describe, expect, it } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { bearer, call, clockAtPresent, heard, loan, mocks, openSandbox, placeholder } from "./harness.ts";
import { secret, stars } from "./harness.ts";

const basic = (password: string) => `Basic ${btoa(`git:${password}`)}`;
const rules = [
  { host: "*", ports: ["*" as const] },
  { host: "b.test", ports: ["*" as const] },
];
const granted = (changes = {}) => openSandbox({ credentials: [loan(changes)], clock: clockAtPresent() });

describe("injection", () => {
  it("fills bearer, Basic and custom headers, also under a rule for every host, and records no secret", async () => {
    const host = await mocks.serve("a.test");
    const box = openSandbox({ rules, credentials: [loan()] });
    const headers = { ...bearer, "X-Basic": basic(placeholder), "X-Key": `k=${placeholder};`, TE: placeholder };
    await box.request(`${host.url}/p?q=${placeholder}`, { headers });
    expect(host.requests[0]).toMatchObject({
      url: `/p?q=${placeholder}`,
      headers: {
        authorization: `Bearer ${secret}`,
        "x-basic": basic(secret),
        "x-key": `k=${secret};`,
        te: placeholder,
      },
    });
    expect(box.events.at(-1)).toMatchObject({ type: "credential.used", credential: "api", method: "GET", path: "/p" });
    expect(JSON.stringify(box.events) + (await box.metrics.metrics())).not.toMatch(/tok-|q=|Bearer/);
  });

  it.each([
    ["plain HTTP", "a.test", "http", "GET", {}],
    ["another host", "a.test", "https", "GET", { hosts: ["b.test"] }],
    ["TRACE", "a.test", "https", "TRACE", {}],
    ["another header", "a.test", "https", "GET", { headers: ["X-Key"] }],
  ] as const)("leaves the placeholder for %s", async (_name, name, protocol, method, changes) => {
    const [host, box] = [await mocks.serve(name, { protocol }), granted(changes)];
    await box.request(host.url, { method, headers: bearer });
    expect(host.requests[0].headers.authorization).toBe(bearer.Authorization);
    expect(box.events.map(({ type }) => type)).toEqual(["egress.allowed", "credential.refused"]);
  });

  it.each([
    [{ state: "signIn", url: "https://b.test/go" }, 401, "https://b.test/go"],
    [{ state: "unavailable", message: "It was deleted." }, 503, "It was deleted."],
    [{ state: "ready", value: `${secret}\r\nHost: b.test` }, 503, "line break"],
  ])("answers by itself for %o", async (supply, status, text) => {
    const host = await mocks.serve("a.test");
    const response = await granted({ supply }).request(host.url, { headers: bearer });
    expect([response.statusCode, response.text, host.connections()]).toEqual([
      status,
      expect.stringContaining(text),
      0,
    ]);
  });

  it("sends nothing to a host with a bad certificate", async () => {
    const [host, box] = [await mocks.serve("a.test", { certificate: await mocks.ca.issue(["b.test"]) }), granted()];
    expect((await box.request(host.url, { headers: bearer })).statusCode).toBe(502);
    expect([host.requests, box.reasons(), box.events.length]).toEqual([[], ["CertificateInvalid"], 2]);
  });

  it("keeps a stream through a rotation, and cuts only that stream when its credential is withdrawn", async () => {
    const host = await mocks.serve("a.test", { protocol: "h2", handler: (_, response) => response.write("\n") });
    const box = granted();
    const session = box.session(host.url);
    const [carrier, other] = [session.request(bearer), session.request().on("error", () => undefined)];
    await Promise.all([once(carrier, "response"), once(other, "response")]);
    box.egress.apply({ rules, credentials: [loan({ supply: { state: "ready", value: "another" } })] });
    expect(box.events.at(-1).type).toBe("credential.used");
    box.egress.apply({ rules, credentials: [] });
    expect([(await heard(carrier)).isWhole, other.closed]).toEqual([false, false]);
  });
});

describe("masking", () => {
  const serving = (handler: (response: ServerResponse) => void) =>
    mocks.serve("a.test", { handler: (_, response) => handler(response) });

  it("covers the status text, headers, body and trailers, also just after a rotation", async () => {
    const host = await serving((response) => {
      response.writeHead(200, secret, { Echo: basic(secret) }).write(`${encodeURIComponent(secret)} ${secret}`);
      response.addTrailers({ Late: secret });
      response.end();
    });
    const box = granted();
    box.egress.apply({ rules, credentials: [loan({ supply: { state: "ready", value: "another" } })] });
    const { statusMessage, headers, text, trailers } = await box.request(host.url);
    expect([statusMessage, text, trailers.late]).toEqual([stars, `${stars}**** ${stars}`, stars]);
    expect(headers.echo).toMatch(/^Basic Z2l0O.\*+$/);
  });

  it("holds back no whole event", async () => {
    const host = await serving((response) =>
      response.setHeader("Content-Type", "text/event-stream").write(`data: ${secret}\n\n`),
    );
    expect(String((await once(await granted().open(host.url), "data"))[0])).toBe(`data: ${stars}\n\n`);
  });

  it("lets the end of a chunk go after a pause", async () => {
    const [host, clock] = [await serving((response) => response.write("word")), clockAtPresent()];
    const response = await openSandbox({ credentials: [loan()], clock }).open(host.url);
    clock.advance(250);
    expect(String((await once(response, "data"))[0])).toBe("word");
  });

  it.each([
    ["gzip", zlib.gzipSync, zlib.gunzipSync],
    ["deflate", zlib.deflateSync, zlib.inflateSync],
    ["deflate", zlib.deflateRawSync, zlib.inflateSync],
    ["br", zlib.brotliCompressSync, zlib.brotliDecompressSync],
  ])("looks inside %s", async (coding, encode, decode) => {
    const host = await serving((response) =>
      response.setHeader("Content-Encoding", coding).end(encode(`a ${secret} z`)),
    );
    const { bytes } = await granted().request(host.url, { headers: { "Accept-Encoding": `zstd, ${coding}` } });
    expect([decode(bytes).toString(), host.requests[0].headers["accept-encoding"]]).toEqual([`a ${stars} z`, coding]);
  });

  it("leaves a compressed download as it is, and cuts one that holds the secret too late to mask", async () => {
    const noise = randomBytes(1_000_000);
    const [clean, late] = [zlib.gzipSync(noise), zlib.gzipSync(Buffer.concat([noise, Buffer.from(secret)]))];
    const bodies = [clean, late];
    const host = await serving((response) => response.setHeader("Content-Encoding", "gzip").end(bodies.shift()));
    const box = granted();
    const { bytes, headers } = await box.request(host.url);
    expect([bytes.equals(clean), headers["content-length"]]).toEqual([true, String(clean.length)]);
    expect([(await call(box.session(host.url))).rstCode, box.reasons()]).toEqual([2, ["Unmaskable"]]);
  });

  it("carries WebSocket frames, masks across fragments, and closes them with their rule", async () => {
    const [host, box] = [await mocks.serve("a.test"), granted()];
    new WebSocketServer({ server: host.server, perMessageDeflate: true }).on("connection", (socket, { headers }) => {
      socket.send(headers.authorization.slice(0, 12), { fin: false });
      socket.send(headers.authorization.slice(12));
      socket.on("error", () => undefined).on("message", (data, binary) => socket.send(data, { binary }));
    });
    const client = new WebSocket(host.url, { headers: bearer, createConnection: () => box.dial(host.url) });
    expect(String((await once(client, "message"))[0])).toBe(`Bearer ${stars}`);
    const bytes = randomBytes(200_000);
    client.send(bytes);
    const [echo, isBinary] = await once(client, "message");
    expect([bytes.equals(echo), isBinary]).toEqual([true, true]);
    box.egress.apply({ rules: [{ host: "a.test", ports: ["*"], paths: ["/other"] }], credentials: [loan()] });
    expect((await once(client, "close"))[0]).toBe(1006);
    await expect.poll(host.openConnections).toBe(0);
  });
});
