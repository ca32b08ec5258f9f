import { once } from "node:events";
import { createServer, request, type Server } from "node:http";
import type { Duplex } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { Activity } from "../../src/main/local/activity.ts";
import { listenForPreviews, urlOf } from "../../src/main/local/listeners.ts";
import { systemClock } from "../../src/resources/clock.ts";
import { scratchFolder } from "../support/scratch.ts";

function newServer(): Server {
  const server = createServer();
  onTestFinished(() => void server.close());
  return server;
}

async function listening(): Promise<Server> {
  const server = newServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

test("previews keep their port from one start to the next, unless it is taken", async () => {
  const options = { given: undefined, api: await listening(), home: await scratchFolder() };
  const [first, second, third] = [newServer(), newServer(), newServer()];
  await listenForPreviews(first, options);
  const url = urlOf(first);
  await once(first.close(), "close");
  await listenForPreviews(second, options);
  expect(urlOf(second)).toBe(url);
  await listenForPreviews(third, options);
  expect(urlOf(third)).not.toBe(url);
});

test("an address that was given is never swapped for another", async () => {
  const api = await listening();
  const given = { host: "127.0.0.1", port: Number(new URL(urlOf(api)).port) };
  const options = { given, api, home: await scratchFolder() };
  await expect(listenForPreviews(newServer(), options)).rejects.toThrow("Give another SPACE_PREVIEW_LISTEN");
});

test("the server is not idle under an open WebSocket, though no sandbox is live", async () => {
  const server = await listening();
  const activity = new Activity(systemClock, () => Promise.resolve(false));
  activity.follow(server);
  const headers = { connection: "upgrade", upgrade: "websocket" };
  request(urlOf(server), { headers })
    .on("error", () => {})
    .end();
  const socket: Duplex = (await once(server, "upgrade"))[1];
  expect(await activity.isIdle()).toBe(false);
  await once(socket.destroy(), "close");
  expect(await activity.isIdle()).toBe(true);
});
