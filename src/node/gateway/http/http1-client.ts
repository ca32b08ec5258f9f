import type { Duplex } from "node:stream";
import { readBody } from "./http1-body.ts";
import { framingOf, parseField, readLines } from "./http1-read.ts";
import { chunked, writeBody, writeHead } from "./http1-write.ts";
import {
  BadUploadError,
  isNamed,
  itemsOf,
  MalformedError,
  mostInformational,
  UnansweredError,
  valuesOf,
  without,
} from "./message.ts";
import type { Answer, Call, Field, Request } from "./message.ts";
import { ignore, Reader, reset } from "./streams.ts";

/** One connection to an upstream, which carries one request at a time. */
export class Http1Client {
  private readonly reader: Reader;
  private isDownloading = false;
  private isLast = false;
  private uploadFault: Error | undefined;
  private isHandedOver = false;
  private wantsHalfClose = false;
  private isUploading = false;
  private onClose: (() => void) | undefined;
  private signal: AbortSignal | undefined;

  constructor(
    private readonly socket: Duplex,
    /** Called each time that it can take another request. */
    private readonly onIdle: () => void,
  ) {
    this.reader = new Reader(socket.on("error", ignore));
    this.reader.onChange = () => this.closeIfLeaving();
    socket.once("close", () => this.onClose?.());
  }

  get isUsable(): boolean {
    return this.socket.writable && this.reader.state === "open";
  }

  async send({ request, signal, inform, onSent }: Call): Promise<Answer> {
    signal.throwIfAborted();
    (this.signal = signal).addEventListener("abort", this.cut);
    this.isDownloading = true;
    this.isLast = itemsOf(request.fields, "connection").includes("close");
    try {
      const uploaded = this.upload(request);
      onSent();
      if (!(await this.reader.more().catch(() => false))) throw new UnansweredError();
      let awaitsLeave = request.body !== undefined && valuesOf(request.fields, "expect").length > 0;
      for (let count = 0; ; count++) {
        if (count > mostInformational) throw new MalformedError("it sent too many 1xx responses");
        const { isOld, ...head } = parseResponse(await readLines(this.reader, "head"));
        if (head.status === 101) return { ...head, release: ignore, tunnel: await this.handOver(uploaded) };
        if (head.status < 200) {
          awaitsLeave &&= head.status !== 100;
          inform(head);
          continue;
        }
        const isEmpty = request.method === "HEAD" || head.status === 204 || head.status === 304;
        const framing = isEmpty ? 0 : (framingOf(head.fields) ?? "close");
        const options = itemsOf(head.fields, "connection");
        // A body that the upstream never asked for may never come, and would be taken for the next request if it did.
        this.isLast ||= awaitsLeave || framing === "close";
        this.isLast ||= isOld ? !options.includes("keep-alive") : options.includes("close");
        let isWhole = false;
        const release = () => {
          if (!isWhole) this.cut();
        };
        const onWhole = () => {
          isWhole = true;
          this.isDownloading = false;
          if (awaitsLeave && this.isUploading) this.close();
          else this.settle();
        };
        if (framing === 0) onWhole();
        const body = framing === 0 ? undefined : readBody(this.reader, framing, onWhole);
        return { ...head, body, uploaded, release, endsWithConnection: framing === "close" };
      }
    } catch (error) {
      this.cut();
      throw this.uploadFault ?? error;
    }
  }

  /** Tells the upstream, after the request in hand, that no more will come. */
  halfClose(): void {
    this.wantsHalfClose = true;
    if (this.isDownloading && !this.isUploading) this.socket.end();
  }

  close(): void {
    this.signal?.removeEventListener("abort", this.cut);
    if (!this.isHandedOver) this.socket.destroy();
  }

  private readonly cut = () => {
    this.signal?.removeEventListener("abort", this.cut);
    reset(this.socket);
  };

  private upload(request: Request): Promise<void> | undefined {
    const { method, target, body } = request;
    const stated = framingOf(request.fields);
    const fields = fieldsOf(request);
    writeHead(
      this.socket,
      `${method} ${target} HTTP/1.1`,
      body && stated === undefined ? [...fields, chunked] : fields,
    );
    if (!body) {
      if (this.wantsHalfClose) this.socket.end();
      return undefined;
    }
    this.isUploading = true;
    return new Promise((resolve) => {
      this.onClose = resolve;
      const onFailed = (error: unknown) => {
        if (error instanceof MalformedError) this.uploadFault = new BadUploadError(error.message);
        this.cut();
      };
      const onSent = () => {
        this.isUploading = false;
        if (this.wantsHalfClose) this.socket.end();
        this.settle();
      };
      void writeBody(this.socket, body, stated ?? "chunked")
        .then(onSent, onFailed)
        .then(resolve);
    });
  }

  /** Whatever an upstream does once it has answered, it is leaving. */
  private closeIfLeaving(): void {
    if (!this.isDownloading && (this.reader.state !== "open" || this.reader.bytes.length > 0)) this.close();
  }

  private settle(): void {
    this.closeIfLeaving();
    if (this.isDownloading || this.isUploading) return;
    this.signal?.removeEventListener("abort", this.cut);
    if (this.isLast || !this.isUsable) this.close();
    else this.onIdle();
  }

  private async handOver(uploaded: Promise<void> | undefined): Promise<Duplex> {
    await uploaded;
    this.reader.onChange = undefined;
    this.signal?.removeEventListener("abort", this.cut);
    this.isHandedOver = true;
    this.socket.allowHalfOpen = true;
    return this.reader.release();
  }
}

function parseResponse([firstLine = "", ...lines]: string[]) {
  const [, minor, status, reason = ""] = /^HTTP\/1\.([01]) ([1-9]\d\d)(?: (.*))?$/.exec(firstLine) ?? [];
  if (status === undefined) throw new MalformedError("its first line is not that of an HTTP response");
  return { status: Number(status), reason, fields: withOneLength(lines.map(parseField)), isOld: minor === "0" };
}

/** Clients put up with a length that a host repeats, or gives beside chunks. RFC 9112, section 6.3, says how to mend it. */
function withOneLength(fields: Field[]): Field[] {
  const [first, ...others] = fields.filter((field) => isNamed(field, "content-length"));
  if (!first) return fields;
  if (fields.some((field) => isNamed(field, "transfer-encoding"))) return without(fields, ["content-length"]);
  const repeats = new Set(others.filter(([, length]) => length === first[1]));
  return repeats.size > 0 ? fields.filter((field) => !repeats.has(field)) : fields;
}

/** A request that came over HTTP/2 has its host apart, and may have its cookies in pieces. */
function fieldsOf({ authority, fields }: Request): Field[] {
  if (authority === undefined) return fields;
  const cookies = valuesOf(fields, "cookie");
  const others = fields.filter((field) => !isNamed(field, "cookie") && !isNamed(field, "host"));
  if (cookies.length > 0) others.push(["cookie", cookies.join("; ")]);
  return [["host", authority], ...others];
}
