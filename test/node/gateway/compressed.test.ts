import { once } from "node:events";
import type { ServerResponse } from "node:http";
import * as zlib from "node:zlib";
import { expect, it } from "vitest";
import { clockAtPresent, heard, loan, mocks, openSandbox, secret } from "./harness.ts";

const quickly = { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 2 } };
const zeros = Buffer.alloc(24 * 2 ** 20);

it.each([
  ["with no secret", "text/plain", ""],
  ["that holds the secret", "text/plain", secret],
  ["of events", "text/event-stream", ""],
])("stops decoding a body %s that expands too far", async (_name, type, start) => {
  const bomb = zlib.brotliCompressSync(Buffer.concat([Buffer.from(start), zeros]), quickly);
  const harmless = type === "text/event-stream" ? 1 : 0;
  let finish: () => void;
  const host = await mocks.serve("a.test", {
    handler(_, response) {
      response.writeHead(200, { "Content-Encoding": "br", "Content-Type": type });
      finish = () => response.end(bomb.subarray(harmless));
      if (harmless) response.write(bomb.subarray(0, harmless), finish);
      else finish();
    },
  });
  const box = openSandbox({ credentials: [loan()] });
  await heard(await box.open(host.url));
  expect(box.reasons()).toEqual(["Unmaskable"]);
});

it("offers Brotli only while it has a decoder to spare, and refuses one more that comes unasked", async () => {
  const open: ServerResponse[] = [];
  const host = await mocks.serve("a.test", {
    handler(request, response) {
      if (request.url === "/br") response.setHeader("Content-Encoding", "br").end(zlib.brotliCompressSync("hi"));
      else open.push(response);
    },
  });
  const box = openSandbox({ credentials: [loan()] });
  const session = box.session(host.url);
  const streams = Array.from({ length: 33 }, () => session.request({ "accept-encoding": "br, gzip" }).resume());
  await expect.poll(() => open.length).toBe(33);
  const offers = host.requests.map(({ headers }) => headers["accept-encoding"]);
  expect(offers.filter((offer) => offer !== "br, gzip")).toEqual(["gzip"]);
  expect((await box.request(`${host.url}/br`)).statusCode).toBe(502);

  for (const response of open) response.end();
  await Promise.all(streams.map((stream) => once(stream, "close")));
  expect((await box.request(`${host.url}/br`)).statusCode).toBe(200);
});

it("streams a compressed body that trickles with no pause", async () => {
  const clock = clockAtPresent();
  const gzip = zlib.createGzip({ flush: zlib.constants.Z_SYNC_FLUSH });
  const host = await mocks.serve("a.test", {
    handler: (_, response) => gzip.pipe(response.setHeader("Content-Encoding", "gzip")),
  });
  // Time passes for whoever looks, and no timer fires.
  let passedMs = 0;
  const hurried = { now: () => clock.now() + passedMs, after: clock.after.bind(clock) };
  let hasBegun = false;
  void openSandbox({ credentials: [loan()], clock: hurried })
    .open(host.url)
    .then(() => (hasBegun = true));
  await expect.poll(() => (gzip.write("{}\n"), (passedMs += 200), hasBegun), { interval: 10 }).toBe(true);
});
