import type { Duplex } from "node:stream";
import type { Outbound } from "../../../protocol/outbound/outbound.ts";
import type { Clock } from "../../../resources/clock.ts";
import type { Destination } from "../../../resources/network.ts";
import { Http1Client } from "./http1-client.ts";
import { Http2Client } from "./http2-client.ts";
import { UnansweredError, type Answer, type Call } from "./message.ts";
import { ignore } from "./streams.ts";

/** How the guest speaks on one connection. */
export interface Dialect {
  isTls: boolean;
  isHttp2: boolean;
}

/** More may wait for a moment, or an HTTP/2 guest's next burst would cost as many handshakes again. */
const mostIdle = 8;
/** Shorter than any server keeps an idle connection, so that a request which cannot be repeated meets no close. */
const freshMs = 900;
const repeatableMethods = ["GET", "HEAD", "OPTIONS", "PUT", "DELETE"];

/** The connections that serve one connection of a guest's, and no other. They are dialled as requests need them. */
export class Upstream {
  private readonly idle: { client: Http1Client; sinceMs: number }[] = [];
  private readonly clients = new Set<Http1Client | Http2Client>();
  private shared: Http2Client | undefined;
  /** Set while a dial may yet give a connection that all can share. */
  private dialling: Promise<unknown> | undefined;
  private mayShare: boolean;
  private cancelTrim: (() => void) | undefined;
  private isHalfClosed = false;
  private readonly closed = new AbortController();

  constructor(
    private readonly to: Destination,
    private readonly dialect: Dialect,
    private readonly services: { outbound: Outbound; clock: Clock },
  ) {
    this.mayShare = dialect.isHttp2;
  }

  async send(call: Call): Promise<Answer> {
    const isRepeatable = !call.request.body && repeatableMethods.includes(call.request.method);
    while (this.dialling) await this.dialling;
    call.signal.throwIfAborted();
    const used = this.shared?.isUsable ? this.shared : this.takeIdle(isRepeatable);
    try {
      if (used) return await used.send(call);
    } catch (error) {
      if (!(error instanceof UnansweredError && isRepeatable)) throw error;
    }
    call.signal.throwIfAborted();
    if (this.shared?.isUsable && this.shared !== used) return this.shared.send(call);
    const dialled = this.dial(this.mayShare ? this.closed.signal : call.signal);
    if (this.mayShare) (this.dialling = dialled.finally(() => (this.dialling = undefined))).catch(ignore);
    return (await dialled).send(call);
  }

  /** Passes on that the guest will send no more, which is also how a host learns that it has gone. */
  halfClose(): void {
    this.isHalfClosed = true;
    for (const client of this.clients) if (client instanceof Http1Client) client.halfClose();
  }

  close(): void {
    this.closed.abort();
    this.cancelTrim?.();
    for (const client of this.clients) client.close();
  }

  private takeIdle(isRepeatable: boolean): Http1Client | undefined {
    for (let last; (last = this.idle.pop());) {
      const isFresh = this.services.clock.now() - last.sinceMs < freshMs;
      if (last.client.isUsable && (isRepeatable || isFresh)) return last.client;
      last.client.close();
    }
    return undefined;
  }

  private trim(): void {
    this.cancelTrim = undefined;
    for (const { client } of this.idle.splice(0, this.idle.length - mostIdle)) client.close();
  }

  private async dial(signal: AbortSignal): Promise<Http1Client | Http2Client> {
    const { socket, isHttp2 } = await this.connect(signal);
    const client = isHttp2 ? new Http2Client(socket, this.dialect.isTls ? "https" : "http") : this.http1On(socket);
    this.mayShare = isHttp2;
    if (client instanceof Http2Client) this.shared = client;
    this.clients.add(client);
    socket.once("close", () => this.clients.delete(client));
    if (this.closed.signal.aborted) client.close();
    return client;
  }

  private http1On(socket: Duplex): Http1Client {
    const client = new Http1Client(socket, () => {
      this.idle.push({ client, sinceMs: this.services.clock.now() });
      if (this.idle.length > mostIdle) this.cancelTrim ??= this.services.clock.after(freshMs, () => this.trim());
    });
    if (this.isHalfClosed) client.halfClose();
    return client;
  }

  /** In the guest's own version of HTTP wherever the host has it, since a translation changes the headers' spelling. */
  private async connect(signal: AbortSignal): Promise<{ socket: Duplex; isHttp2: boolean }> {
    const { outbound } = this.services;
    const { isTls, isHttp2 } = this.dialect;
    if (!isTls) return { socket: await outbound.connect(this.to, signal), isHttp2 };
    const socket = await outbound
      .connectTls(this.to, isHttp2 ? ["h2", "http/1.1"] : ["http/1.1"], signal)
      .catch((error: unknown) => {
        if (isHttp2 || !isProtocolRefusal(error)) throw error;
        return outbound.connectTls(this.to, ["h2"], signal);
      });
    return { socket, isHttp2: socket.alpnProtocol === "h2" };
  }
}

function isProtocolRefusal(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return /no.application.protocol/i.test(error.message) || isProtocolRefusal(error.cause);
}
