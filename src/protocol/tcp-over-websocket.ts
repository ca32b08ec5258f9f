import { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { hasCode, isErrorCode, SpaceError } from "../resources/errors.ts";

/** The subprotocol in which each direction ends by itself, with the text frame `end`. */
export const halfCloseProtocol = "space.tcp.v1";

const endFrame = "end";
const longestFrameBytes = 256 * 1024;
const longestReasonBytes = 123;
const closeCodes = { normal: 1000, none: 1005, failed: 1011 };

/**
 * Either end of a TCP connection that an open WebSocket carries. Without `halfCloseProtocol`, a normal close ends both
 * directions. Any other close is an error and never an end, and destroying the stream early causes one.
 */
export function tcpOverWebSocket(socket: WebSocket): Duplex {
  const halfCloses = socket.protocol === halfCloseProtocol;
  const ended = { sent: false, received: false };

  const stream = new Duplex({
    read: () => socket.resume(),
    // A send fails only on a socket that is closing, and the close says whether that is a failure.
    write(chunk: Buffer, _encoding, done) {
      let rest = chunk;
      for (; rest.length > longestFrameBytes; rest = rest.subarray(longestFrameBytes)) {
        socket.send(rest.subarray(0, longestFrameBytes));
      }
      socket.send(rest, () => done());
    },
    final(done) {
      ended.sent = true;
      if (halfCloses) socket.send(endFrame);
      else socket.close(closeCodes.normal);
      done();
    },
    destroy(error, done) {
      if (!ended.sent || !ended.received) socket.close(closeCodes.failed, reasonFor(error));
      // The peer's closing frame may be queued behind bytes that nobody reads any more.
      socket.resume();
      done(error);
    },
  });
  // It can fail before its owner has had a turn to listen.
  stream.on("error", () => undefined);

  function receiveEnd(): void {
    ended.received = true;
    stream.push(null);
    socket.resume();
    if (ended.sent) socket.close(closeCodes.normal);
  }

  socket.on("message", (data: Buffer, isBinary) => {
    if (stream.destroyed) return;
    const isBytes = isBinary || !halfCloses;
    if (ended.received || (!isBytes && data.toString() !== endFrame)) {
      stream.destroy(new SpaceError("invalid_request", "Send bytes in binary frames, then the text frame `end`."));
    } else if (!isBytes) receiveEnd();
    else if (!stream.push(data)) socket.pause();
  });
  socket.on("error", (cause) => stream.destroy(cut(cause)));
  socket.on("close", (code, reason) => {
    if (ended.sent && ended.received) return;
    if (!halfCloses && (code === closeCodes.normal || code === closeCodes.none)) receiveEnd();
    else stream.destroy(errorFrom(reason.toString()));
  });
  return stream;
}

function cut(cause?: Error): SpaceError {
  return new SpaceError("connection_reset", "The connection was cut before it had ended.", { cause });
}

/** Whether an error says more than that a connection broke, as a pause or a revoked key does. */
export function explainsCut(error: unknown): error is SpaceError {
  return error instanceof SpaceError && !hasCode(error, "internal", "link_reset");
}

function reasonFor(error: Error | null): string {
  const { code, message } = explainsCut(error) ? error : cut();
  return `${code}: ${message}`.replace(/[^ -~]/g, "?").slice(0, longestReasonBytes);
}

function errorFrom(reason: string): SpaceError {
  const [, code, message = ""] = /^(\w+): (.*)$/.exec(reason) ?? [];
  return isErrorCode(code) ? new SpaceError(code, message) : cut();
}
