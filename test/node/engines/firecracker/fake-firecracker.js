// A test double for the Firecracker binary. It runs no guest: it logs each API call, makes the files that the real one
// would, and fails where it is told to. Arguments: its directory, the log's path, and `{"METHOD /path": fault}`.
import { appendFileSync, openSync, writeFileSync, writeSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";

const [directory, log, faults] = process.argv.slice(2);
process.chdir(directory);
let snapshots = 0;

function listenOnVsock() {
  createServer((socket) =>
    socket.once("data", (line) => String(line) === "CONNECT 1024\n" && socket.write("OK 1\n")),
  ).listen("vsock.sock");
}

const effects = {
  "PUT /vsock": listenOnVsock,
  "PUT /snapshot/load": listenOnVsock,
  /** Each diff holds one more page, of zeros, which must not be taken for a hole. */
  "PUT /snapshot/create"({ snapshot_path, mem_file_path }) {
    writeFileSync(snapshot_path, "state");
    writeSync(openSync(mem_file_path, "r+"), Buffer.alloc(4096), 0, 4096, ++snapshots * 2 ** 24);
  },
};

createHttpServer(async (request, response) => {
  const call = `${request.method} ${request.url}`;
  const body = JSON.parse(await text(request));
  appendFileSync(log, `${JSON.stringify({ call, body })}\n`);
  const fault = JSON.parse(faults)[call];
  if (fault === "crash") {
    console.error("The double has crashed.");
    process.exit(148);
  } else if (fault === "refuse") {
    const topic = call === "PUT /snapshot/load" ? "Load snapshot error: " : "";
    response.writeHead(400).end(JSON.stringify({ fault_message: `${topic}The double refuses.` }));
  } else if (fault !== "hang") {
    effects[call]?.(body);
    response.writeHead(204).end();
  }
}).listen("api.sock");
