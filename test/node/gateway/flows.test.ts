import { randomBytes, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { describe, expect, it } from "vitest";
import { createEgressRoot, openAuthorityIssuer } from "../../../src/control-plane/installation/egress-authority.ts";
import { Certificates } from "../../../src/node/gateway/certificates.ts";
import { call, clockAtPresent, heard, loan, mocks, openSandbox } from "./harness.ts";

const tcp = [{ host: "a.test", ports: ["*" as const], protocol: "TCP" as const }];

async function listen(onSocket: (socket: Socket) => void) {
  const listening = await mocks.listen(createServer({ allowHalfOpen: true }, onSocket));
  return { ...listening, to: { host: "a.test", port: listening.port } };
}

describe("untouched TCP", () => {
  it("lets the server speak first, and passes each byte and each half-close", async () => {
    const { to } = await listen((socket) => (socket.write("hi"), socket.pipe(socket)));
    const stream = openSandbox({ rules: tcp }).connect(to);
    await once(stream, "readable");
    const sent = randomBytes(2_000_000).toString("latin1");
    const { text, isWhole } = await heard(stream.end(sent, "latin1"));
    expect([text === `hi${sent}`, isWhole]).toEqual([true, true]);
  });

  it("passes a reset each way", async () => {
    const sockets: Socket[] = [];
    const { to } = await listen((socket) => (sockets.push(socket.resume()), socket.write("hi")));
    const box = openSandbox({ rules: tcp });
    const first = box.connect(to);
    await once(first, "readable");
    sockets[0].write("last");
    sockets[0].resetAndDestroy();
    expect((await heard(first)).isWhole).toBe(false);
    const second = box.connect(to);
    await once(second, "readable");
    second.destroy();
    expect((await once(sockets[1], "error"))[0].code).toBe("ECONNRESET");
  });

  it("passes what is not HTTP to a credential's host, if a rule would", async () => {
    const { to } = await listen((socket) => socket.pipe(socket));
    const stream = openSandbox({ rules: tcp, credentials: [loan()] }).connect(to);
    expect((await heard(stream.end("SSH-2.0-x\r\n"))).text).toBe("SSH-2.0-x\r\n");
  });
});

describe("a refusal", () => {
  it.each(["http", "https"])("names the host and the rule in %s, and asks no resolver", async (scheme) => {
    const box = openSandbox();
    const { statusCode, statusMessage, text } = await box.request(`${scheme}://marker.denied.test/`);
    const rule = expect.stringContaining('{"host":"marker.denied.test"}');
    expect([statusCode, statusMessage, text]).toEqual([403, rule, rule]);
    expect((await call(box.session(`${scheme}://marker.denied.test`))).text).toEqual(rule);
    expect(box.events[0]).toMatchObject({ type: "egress.denied", rule: { host: "marker.denied.test" } });
    expect(JSON.stringify(mocks.resolver.queries)).not.toContain("marker");
  });

  it("asks an HTTP/2 client to connect anew, since the rule may be added", async () => {
    const session = openSandbox().session("https://b.test");
    const [{ head }] = await Promise.all([call(session), once(session, "goaway")]);
    expect(head[":status"]).toBe(403);
  });

  it("is a line and a reset for other protocols", async () => {
    const stream = openSandbox().connect({ host: "a.test", port: 5432 });
    let text = "";
    stream.on("data", (data) => (text += data)).write("\0\0\0\x08");
    await once(stream, "error");
    expect(text).toContain('"protocol":"TCP"');
  });

  it("says that a name does not exist", async () => {
    const box = openSandbox({ rules: [{ host: "*" }] });
    expect((await box.request("https://nowhere.test/")).statusCode).toBe(502);
    expect(box.reasons()).toEqual(["NameNotFound"]);
  });
});

it("closes on a change of rules only what they no longer allow", async () => {
  const host = await mocks.serve("a.test", { handler: (_, response) => response.write("x") });
  const box = openSandbox();
  const [kept, lost] = [await box.open(`${host.url}/kept`), await box.open(`${host.url}/lost`)];
  box.egress.apply({ rules: [{ host: "a.test", ports: ["*"], paths: ["/kept"] }], credentials: [] });
  expect([(await heard(lost)).isWhole, kept.destroyed]).toEqual([false, false]);
  box.egress.apply({ rules: [], credentials: [] });
  expect((await heard(kept)).isWhole).toBe(false);
  expect(box.reasons()).toEqual(["PathNotAllowed", "HostNotAllowed"]);
  await expect.poll(host.openConnections).toBe(0);
});

describe("limits", () => {
  it("refuses a connection while too many are open", async () => {
    const host = await mocks.serve("a.test", { handler: (_, response) => response.write("x") });
    const box = openSandbox({ limits: { connections: 2 } });
    await Promise.all([box.open(host.url), box.open(host.url)]);
    const text = expect.stringContaining("2 open connections");
    expect(await box.request(host.url)).toMatchObject({ statusCode: 429, text });
  });

  it("cuts a head or a handshake that never ends, but no quiet stream", async () => {
    const host = await mocks.serve("a.test", { handler: (_, response) => response.write("x") });
    const clock = clockAtPresent();
    const box = openSandbox({ clock });
    const quiet = await box.open(host.url);
    const starts = ["GET / HTTP/1.1\r\nHost: a", "\x16\x03\x01\x00\x01\x01"];
    const slow = starts.map((start) => {
      const stream = box.connect(host.to);
      return (stream.write(start), heard(stream));
    });
    await expect.poll(() => box.events.length).toBe(3);
    clock.advance(3_600_000);
    expect((await Promise.all(slow)).map(({ isWhole }) => isWhole)).toEqual([false, false]);
    expect(quiet.destroyed).toBe(false);
  });

  it("bounds the certificates minted for one sandbox", () => {
    const certificates = new Certificates(clockAtPresent(), () => undefined);
    const mint = () => new Promise<never>(() => undefined);
    const given = Array.from({ length: 1000 }, (_, index) => certificates.contextFor(`${index}.test`, mint));
    expect(given.filter(Boolean)).toHaveLength(200);
  });
});

it("renews a certificate after 8 days, under the intermediate of the day", async () => {
  const clock = clockAtPresent();
  const issuer = openAuthorityIssuer(await createEgressRoot(clock), clock);
  const box = openSandbox({ clock });
  for (const days of [0, 8]) {
    clock.advance(days * 86_400_000);
    const authority = await issuer.loanFor("node");
    box.gateway.signWith(authority);
    const socket = box.connectTls({ host: "a.test", port: 443 }, { rejectUnauthorized: false });
    await once(socket, "secureConnect");
    const shown = socket.getPeerX509Certificate();
    expect(shown.verify(new X509Certificate(authority.cert).publicKey)).toBe(true);
    expect(Date.parse(shown.validFrom)).toBeLessThan(clock.now() - 3_600_000);
    expect(Date.parse(shown.validTo)).toBeGreaterThan(clock.now() + 3_600_000);
  }
});
