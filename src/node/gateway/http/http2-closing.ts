// Node sends all that is pending when it resets a stream or destroys a session. If that is from within one of the
// session's events, or a promise that one has settled, nghttp2 frees a stream that it is still reading, and a peer can
// corrupt the heap. So nothing is closed but in a later turn, by the gateway or by Node.
import { constants, type Http2Session, type Http2Stream } from "node:http2";
import { CutError } from "./message.ts";

/** With an error, or the reset would carry the code that means success. */
export function cutStream(stream: Http2Stream): void {
  setImmediate(() => stream.destroy(new CutError()));
}

export function refuseStream(stream: Http2Stream): void {
  setImmediate(() => stream.resume().close(constants.NGHTTP2_REFUSED_STREAM));
}

/**
 * Node closes or destroys a session when its peer sends GOAWAY, and a closed one resets each new stream as it reads it.
 * After this, `close` only calls `onLeaving`, once, and `destroy` waits for a later turn.
 */
export function takeOverClosing(session: Http2Session, onLeaving: () => void): void {
  const destroy = session.destroy.bind(session);
  let isLeaving = false;
  session.close = () => {
    if (isLeaving || session.destroyed) return;
    isLeaving = true;
    onLeaving();
  };
  session.destroy = (error, code) => void setImmediate(() => destroy(error, code));
}
