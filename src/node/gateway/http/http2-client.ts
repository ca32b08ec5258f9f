import { connect, constants, type ClientHttp2Session } from "node:http2";
import type { Duplex } from "node:stream";
import { cutStream, takeOverClosing } from "./http2-closing.ts";
import { connectionWindowBytes, fieldsFrom, headersFrom } from "./http2-streams.ts";
import { receiveBody, sendBody, sessionOptions } from "./http2-streams.ts";
import { CutError, mostInformational, UnansweredError, valuesOf, without, type Answer, type Call } from "./message.ts";
import { ignore } from "./streams.ts";

/** One connection to an upstream, which carries many requests at once. */
export class Http2Client {
  private readonly session: ClientHttp2Session;
  private openCalls = 0;
  private isLeaving = false;

  constructor(
    private readonly socket: Duplex,
    private readonly scheme: "http" | "https",
  ) {
    // The URL is not used: the socket is given, and each request has its own authority.
    this.session = connect(`${scheme}://upstream.invalid`, { ...sessionOptions, createConnection: () => socket });
    takeOverClosing(this.session, () => this.leave());
    this.session.on("error", ignore).once("connect", () => {
      if (!this.session.destroyed) this.session.setLocalWindowSize(connectionWindowBytes);
    });
    this.session.on("goaway", () => this.leave());
    socket.on("error", ignore).once("end", () => socket.destroy());
  }

  get isUsable(): boolean {
    return !this.isLeaving && !this.session.destroyed;
  }

  async send(call: Call): Promise<Answer> {
    const finish = () => {
      this.openCalls--;
      this.closeIfSpent();
    };
    this.openCalls++;
    try {
      const answer = await this.exchange(call);
      const release = () => {
        answer.release();
        finish();
      };
      return { ...answer, release };
    } catch (error) {
      finish();
      throw error;
    }
  }

  close(): void {
    this.isLeaving = true;
    this.session.destroy();
    setImmediate(() => this.socket.destroy());
  }

  private leave(): void {
    this.isLeaving = true;
    this.closeIfSpent();
  }

  /** After a GOAWAY, a host may keep its socket open for good. */
  private closeIfSpent(): void {
    if (this.openCalls === 0 && !this.isUsable) this.close();
  }

  private exchange({ request, signal, inform, onSent }: Call): Promise<Answer> {
    signal.throwIfAborted();
    const { method, target, authority, fields, body } = request;
    const headers = {
      ":method": method,
      ":scheme": this.scheme,
      ":authority": authority ?? valuesOf(fields, "host")[0],
      ":path": target.replace(/^https?:\/\/[^/?]*\/?/i, "/"),
      ...headersFrom(without(fields, ["host"])),
    };
    const stream = this.session.request(headers, { endStream: !body, waitForTrailers: body !== undefined, signal });
    onSent();
    let informational = 0;
    const received = receiveBody(stream);
    const uploaded =
      body &&
      new Promise<void>((resolve) => {
        stream.once("close", resolve).once("aborted", resolve);
        sendBody(stream, body).then(resolve, () => {
          // An upstream that has answered in full may close the stream, and its answer still counts.
          if (!stream.closed) cutStream(stream);
        });
      });
    return new Promise((resolve, reject) => {
      stream.on("headers", (head, _flags, raw: string[] = []) => {
        try {
          if (++informational > mostInformational) throw new CutError();
          inform({ status: head[":status"] ?? 0, fields: fieldsFrom(raw) });
        } catch {
          cutStream(stream);
        }
      });
      stream.once("response", (head, flags, raw: string[] = []) => {
        const hasBody = (flags & constants.NGHTTP2_FLAG_END_STREAM) === 0;
        const status = head[":status"] ?? 0;
        // A host takes many resets for an attack. The stream's own state shows its end only some time after its body does.
        const release = () => {
          if (hasBody && !received.isWhole() && !stream.closed) cutStream(stream);
        };
        resolve({ status, fields: fieldsFrom(raw), body: hasBody ? received.body : undefined, uploaded, release });
      });
      stream.once("close", () => {
        const wasLeaving = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM || !this.isUsable;
        reject(wasLeaving ? new UnansweredError() : new CutError());
      });
    });
  }
}
