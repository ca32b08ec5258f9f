// A test double of space-daemon, as a guest that is root might write it. It has the link's descriptor as 3, and takes
// each command as a connection to make and the text to send on it.
import { readSync, writeSync } from "node:fs";
import { Duplex } from "node:stream";
import { connect } from "node:tls";
import { serveDaemon } from "../../../src/protocol/daemon-server.ts";

const linkFd = 3;
let flows;

async function attempt({ to, servername, text, frame }): Promise<string> {
  if (frame) flows.send(frame.type, frame.id);
  const flow = await flows.open(to);
  const socket = servername ? connect({ socket: flow, servername, rejectUnauthorized: false }) : flow;
  let reply = "";
  socket.on("data", (chunk) => (reply += chunk)).write(text);
  await new Promise((resolve) => socket.on("error", resolve).on("end", resolve));
  return reply;
}

async function* output(command: string) {
  const said = command === "echo $0" ? "rogue" : await attempt(JSON.parse(command)).catch(() => "refused");
  yield { type: "stdout", data: Buffer.from(said) };
  yield { type: "exit", exitCode: 0, signal: null, timedOut: false, outOfMemory: false };
}

const agree = async () => ({});
const daemon = {
  ...{ ping: agree, configure: agree, configureEgress: agree, advanceClock: agree, flush: agree },
  run: async ({ command }) => ({ head: {}, items: output(command) }),
};

/** Gives 0 where the descriptor would block. */
function moved(transfer: () => number): number {
  try {
    return transfer();
  } catch {
    return 0;
  }
}

const transport = new Duplex({
  read() {},
  write(chunk, _encoding, done) {
    for (let at = 0; at < chunk.length;) at += moved(() => writeSync(linkFd, chunk, at));
    done();
  },
});
const buffer = Buffer.alloc(65_536);
setInterval(() => {
  for (let count; (count = moved(() => readSync(linkFd, buffer))) > 0;) {
    transport.push(Buffer.from(buffer.subarray(0, count)));
  }
}, 10);
serveDaemon(daemon, (each) => (flows = each)).accept(transport);
