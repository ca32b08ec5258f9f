import { spawn } from "node:child_process";
import { expect, test } from "vitest";
import { observe } from "../support/cli.ts";
import { packageRoot } from "../support/server.ts";

/** A socket with no listener for its reset, and then a bug. */
const program = `
  import { connect, createServer } from "node:net";
  import { pino, destination } from "pino";
  import { Registry } from "prom-client";
  import { watchUncaught } from "./src/main/uncaught.ts";

  watchUncaught({ logger: pino(destination({ sync: true })), metrics: new Registry() }, () => process.exit(7));
  const server = createServer((socket) => socket.once("data", () => socket.resetAndDestroy()));
  server.listen(0, "127.0.0.1", () => {
    const socket = connect(server.address().port, "127.0.0.1");
    socket.write("hello");
    socket.on("close", () => Promise.reject(Object.assign(new TypeError("a bug"), { rawPacket: "hunter2" })));
  });`;

test("the process outlives one connection's error but no other, and logs neither's bytes", async () => {
  const args = ["--import=tsx", "--input-type=module", "--eval", program];
  const { code, stdout } = await observe(spawn(process.execPath, args, { cwd: packageRoot })).done;
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { level: 50, code: "ECONNRESET" },
    { level: 60, stack: expect.stringContaining("a bug") },
  ]);
  expect(stdout).not.toContain("hunter2");
  expect(code).toBe(7);
});
