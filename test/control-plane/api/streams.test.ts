import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import type { OutputEvent } from "../../../src/protocol/guest.ts";
import { SpaceError } from "../../../src/resources/errors.ts";
import type { FileEntry } from "../../../src/resources/file.ts";
import { stubSilentProcess, untilAborted } from "./doubles.ts";
import { openTerminal, startApi } from "./harness.ts";

// A real guest seldom breaks on cue, so these tests use a stub. The tests on VMs cover the calls that go well.

const box = "/v1/sandboxes/box";
const from = { stdout: 0, stderr: 0 };
const lost = new SpaceError("sandbox_lost", "The VM is gone.");
const entry: FileEntry = { name: "a", path: "/a", type: "file", size: 4, mode: "0644", uid: 0, gid: 0, modifiedAt: "" };

async function startWithSandbox() {
  const api = await startApi();
  await api.call("POST /v1/sandboxes", { json: { name: "box" } });
  return api;
}

async function* itemsOf<Item>(items: Item[], failure?: Error) {
  yield* items;
  if (failure) throw failure;
}

describe("output", () => {
  const first: OutputEvent = { type: "stdout", data: Buffer.from("a") };

  test.each([
    ["breaks", lost, "sandbox_lost"],
    ["ends with no exit", undefined, "guest_fault"],
  ])("that %s ends with an error event", async (_, failure, code) => {
    const api = await startWithSandbox();
    api.guest.readOutput = async () => ({ head: { from }, items: itemsOf([first], failure) });
    const text = await (await api.send(`GET ${box}/processes/sh/output`)).text();
    expect(text).toMatch(new RegExp(`^event: stdout\nid: \\w+\ndata: {"data":"a"}\n\nevent: error\ndata: .*${code}`));
  });

  test("is kept alive while silent, and the call ends when its reader leaves", async () => {
    const api = await startWithSandbox();
    const calls = stubSilentProcess(api.guest);
    const reader = (await api.send(`GET ${box}/processes/sh/output`)).body!.getReader();
    api.passWait();
    expect(Buffer.from((await reader.read()).value).toString()).toBe(": keep-alive\n\n");
    await reader.cancel();
    await expect.poll(() => calls[0]?.signal.aborted).toBe(true);
    await expect.poll(() => api.clock.pendingMs).toEqual([]);
  });
});

describe("a download", () => {
  const chunks = (...texts: string[]) => texts.map((text) => ({ data: Buffer.from(text) }));

  test.each([
    ["breaks", chunks("ab"), lost],
    ["breaks after its last byte", chunks("ab", "cd"), lost],
    ["is shorter than announced", chunks("ab"), undefined],
    ["is longer than announced", chunks("abcd", "e"), undefined],
  ])("of a file that %s never looks whole", async (_, items, failure) => {
    const api = await startWithSandbox();
    api.guest.readFile = async () => ({ head: { entry, start: 0, length: 4 }, items: itemsOf(items, failure) });
    await expect(api.send(`GET ${box}/files?path=a`).then((response) => response.text())).rejects.toThrow();
  });

  test("of an archive that breaks never looks whole", async () => {
    const api = await startWithSandbox();
    api.guest.readArchive = async () => ({ head: {}, items: itemsOf(chunks("ab"), lost) });
    await expect(api.send(`GET ${box}/files/archive?path=a`).then((response) => response.text())).rejects.toThrow();
  });

  test("is an inert attachment, whatever the guest calls it", async () => {
    const api = await startWithSandbox();
    const head = { entry: { ...entry, name: 'a"\r\n.html' }, start: 0, length: 4 };
    api.guest.readFile = async () => ({ head, items: itemsOf(chunks("<", "h1>")) });
    const response = await api.send(`GET ${box}/files?path=a`);
    expect(await response.text()).toBe("<h1>");
    expect(Object.fromEntries(response.headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": "attachment; filename*=UTF-8''a%22%0d%0a.html",
      "x-content-type-options": "nosniff",
    });
  });
});

describe("an upload", () => {
  test.each(["application/json", "application/x-www-form-urlencoded", "text/plain; charset=latin1", "nonsense"])(
    "labelled %s arrives byte for byte, past the limit on JSON",
    async (type) => {
      const api = await startWithSandbox();
      const body = Buffer.alloc(2 * 2 ** 20, "{\xff", "latin1");
      api.guest.writeFile = async (params, upload) => {
        expect(params).toEqual({ path: "a\udcff b+", mode: 0o755 });
        expect((await buffer(Readable.from(upload.body))).equals(body)).toBe(true);
        return entry;
      };
      const route = `PUT ${box}/files?path=a%ff+b%2b&mode=755`;
      expect((await api.call(route, { body, headers: { "content-type": type } })).body).toEqual(entry);
    },
  );

  test("that is cut short fails in the guest too", async () => {
    const api = await startWithSandbox();
    const caller = new AbortController();
    let failure: unknown;
    api.guest.writeFile = async (_, { body }) => {
      try {
        for await (const chunk of body) if (chunk.length > 0) caller.abort();
      } catch (error) {
        failure = error;
      }
      return entry;
    };
    const body = new ReadableStream({ start: (source) => source.enqueue(Buffer.from("half")) });
    await expect(api.send(`PUT ${box}/files?path=a`, { body, signal: caller.signal })).rejects.toThrow();
    await expect.poll(() => failure).toMatchObject({ code: "cancelled" });
  });

  test("that the guest gives up on is told why", async () => {
    const api = await startWithSandbox();
    api.guest.writeFile = async (_, { body }) => {
      for await (const chunk of body) if (chunk.length > 0) break;
      throw new SpaceError("disk_full", "The disk is full.");
    };
    const { body } = await api.call(`PUT ${box}/files?path=a`, { body: Buffer.alloc(16 * 2 ** 20) });
    expect(body.code).toBe("disk_full");
  });
});

describe("a terminal", () => {
  test("explains a text frame that is not a resize", async () => {
    const api = await startWithSandbox();
    const calls = stubSilentProcess(api.guest);
    const { socket, notice } = await openTerminal(api);
    socket.send("ls\n");
    expect(await notice).toMatchObject({ type: "error", problem: { errors: [{ field: "frame" }] } });
    await expect.poll(() => calls[0]?.signal.aborted).toBe(true);
  });

  test("lets go of the guest when its client vanishes", async () => {
    const api = await startWithSandbox();
    const calls = stubSilentProcess(api.guest);
    const { socket } = await openTerminal(api);
    await expect.poll(() => calls).toHaveLength(1);
    socket.terminate();
    await expect.poll(() => calls[0]?.signal.aborted).toBe(true);
    await expect.poll(() => api.clock.pendingMs).toEqual([]);
  });

  test("needs a key that can write", async () => {
    const api = await startWithSandbox();
    const operatorKey = await api.addKey("default", "read");
    await expect(openTerminal({ ...api, operatorKey })).rejects.toThrow("403");
  });
});

test("an unforeseen failure is logged, and its text is kept from the client", async () => {
  const api = await startWithSandbox();
  const { body } = await api.call(`GET ${box}/processes`);
  expect(body).toMatchObject({ status: 500, code: "internal", detail: expect.not.stringContaining("No stub") });
  expect(api.log.join()).toContain("No stub");
});

test("closing the server tells each open exec, stream and terminal to try again", async () => {
  const api = await startWithSandbox();
  const calls = stubSilentProcess(api.guest);
  api.guest.exec = (_, call) => (calls.push(call), untilAborted(call));
  const exec = api.call(`POST ${box}/exec`, { json: { command: "sleep 999" } });
  const output = await api.send(`GET ${box}/processes/sh/output`);
  const { notice } = await openTerminal(api);
  await expect.poll(() => calls).toHaveLength(3);

  await api.app.close();
  expect((await exec).body).toMatchObject({ status: 503, code: "unavailable" });
  expect(await output.text()).toMatch(/^event: error\n.*"unavailable"/);
  expect(await notice).toMatchObject({ type: "error", problem: { code: "unavailable" } });
});

test.each(["bytes=9-", "bytes=3-1"])(
  "a download of %s, which the file lacks, is told the file's size",
  async (range) => {
    const api = await startWithSandbox();
    api.guest.readFile = async (params) => {
      if (params.range) throw new SpaceError("invalid_range", "The range lies outside the file.");
      return { head: { entry, start: 0, length: 4 }, items: itemsOf([]) };
    };
    const { status, headers } = await api.call(`GET ${box}/files?path=a`, { headers: { range } });
    expect([status, headers.get("content-range")]).toEqual([416, "bytes */4"]);
  },
);
