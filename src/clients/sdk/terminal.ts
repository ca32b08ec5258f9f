import { text } from "node:stream/consumers";
import { createWebSocketStream, WebSocket } from "ws";
import type { Exit, TerminalSize } from "../../resources/process.ts";
import { TerminalNotice, type TerminalRequest } from "../../resources/rest-guest.ts";
import { ConnectionError, errorFromProblem } from "./errors.ts";
import type { Transport } from "./transport.ts";

export type TerminalOutput = { type: "stdout"; data: Buffer } | { type: "exit"; exit: Exit };

export interface Terminal {
  /** What the terminal shows, ending with the process's exit. It fails if the connection ends sooner. */
  output: AsyncIterable<TerminalOutput>;
  /** Settles once the keys are sent. A broken connection shows in `output`. */
  type(keys: Uint8Array): Promise<void>;
  resize(size: TerminalSize): void;
  /** Detaches. The process lives on. */
  close(): void;
}

export async function openTerminal(transport: Transport, path: string): Promise<Terminal> {
  const { url, headers } = transport.webSocket(path);
  const socket = new WebSocket(url, { headers });
  // Text frames arrive as strings and binary ones as Buffers. The socket pauses while they wait.
  const frames = createWebSocketStream(socket, { readableObjectMode: true });
  await new Promise((resolve, reject) => {
    frames.on("error", (error) => reject(new ConnectionError(new URL(url).host, error)));
    socket.once("open", resolve).once("unexpected-response", (_request, response) => {
      text(response).then((body) => reject(transport.refusal(response.statusCode ?? 0, body)), reject);
    });
  }).catch((error: unknown) => {
    socket.terminate();
    throw error;
  });
  return {
    output: readFrames(frames, new URL(url).host),
    type: (keys) => new Promise((resolve) => socket.send(keys, () => resolve())),
    resize: (size) => socket.send(JSON.stringify({ type: "resize", ...size } satisfies TerminalRequest)),
    close: () => socket.terminate(),
  };
}

async function* readFrames(frames: AsyncIterable<Buffer | string>, host: string): AsyncGenerator<TerminalOutput> {
  for await (const frame of frames) {
    if (typeof frame !== "string") {
      yield { type: "stdout", data: frame };
      continue;
    }
    const notice = TerminalNotice.parse(JSON.parse(frame));
    if (notice.type === "error") throw errorFromProblem(notice.problem);
    const { type, ...exit } = notice;
    yield { type, exit };
    return;
  }
  throw new ConnectionError(host, "the terminal's connection closed");
}
