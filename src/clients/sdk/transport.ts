import * as http from "node:http";
import * as https from "node:https";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { z } from "zod";
import { SpaceError, toError } from "../../resources/errors.ts";
import { encodeQueryValue } from "../../resources/file-name.ts";
import { Problem } from "../../resources/rest.ts";
import { ConnectionError, errorFromProblem } from "./errors.ts";

export interface Endpoint {
  url: string;
  apiKey: string;
}

export interface CallOptions {
  /** The only limit on how long a call takes. An aborted call fails with the signal's reason. */
  signal?: AbortSignal | undefined;
}

export type Bytes = Uint8Array | AsyncIterable<Uint8Array>;

export interface Request extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  json?: unknown;
  bytes?: Bytes;
}

/** HTTP for the client. It uses `node:http`, since `fetch` gives up on a reply that is silent for five minutes. */
export class Transport {
  readonly #base: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #authorization: string;

  constructor({ url, apiKey }: Endpoint) {
    if (!/^[\x21-\x7e]+$/.test(apiKey)) {
      throw new SpaceError("unauthenticated", "The API key holds a space, a line break or the like. Copy it again.");
    }
    this.#base = url.replace(/\/+$/, "");
    this.#protocol = new URL(url).protocol === "https:" ? https : http;
    // The timeout retires pooled connections before the server does. It never cuts one that is in use.
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: 5000 });
    this.#authorization = `Bearer ${apiKey}`;
  }

  async json<Reply>(request: Request, schema: z.ZodType<Reply>): Promise<Reply> {
    const parsed = schema.safeParse(parseJson(await text(await this.stream(request))));
    if (parsed.success) return parsed.data;
    throw new SpaceError("internal", `${this.#base} did not answer as SPACE does. Check the URL.`, {
      cause: parsed.error,
    });
  }

  /** For a call whose reply says nothing but that it worked. */
  async perform(request: Request): Promise<void> {
    await text(await this.stream(request));
  }

  async stream(request: Request): Promise<AsyncIterable<Buffer>> {
    return (await this.open(request)).body;
  }

  /** Settles with the reply's head. The body fails if it is cut short. */
  async open(request: Request): Promise<{ headers: http.IncomingHttpHeaders; body: AsyncIterable<Buffer> }> {
    const response = await this.#send(request);
    const body = this.#read(response, request.signal);
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return { headers: response.headers, body };
    throw this.refusal(status, await text(body));
  }

  /** Where a client of the caller's choice sends a request, and with which headers. */
  locate(path: string): { url: string; headers: Record<string, string> } {
    return { url: this.#base + path, headers: { authorization: this.#authorization } };
  }

  /** Where a WebSocket connects, and with which headers. */
  webSocket(path: string): { url: string; headers: Record<string, string> } {
    return { url: this.#base.replace(/^http/i, "ws") + path, headers: { authorization: this.#authorization } };
  }

  refusal(status: number, body: string): SpaceError {
    const problem = Problem.safeParse(parseJson(body));
    if (problem.success) return errorFromProblem(problem.data);
    const code = status > 500 ? "unavailable" : "internal";
    return new SpaceError(code, `${this.#base} answered HTTP ${status}, and not as SPACE does. Check the URL.`);
  }

  #send({ method, path, query = {}, headers, json, bytes, signal }: Request): Promise<http.IncomingMessage> {
    const search = Object.entries(query)
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${encodeQueryValue(String(value))}`))
      .join("&");
    const body = json === undefined ? bytes : Buffer.from(JSON.stringify(json));
    const contentType = json === undefined ? "application/octet-stream" : "application/json";

    return new Promise((resolve, reject) => {
      const outgoing = this.#protocol.request(`${this.#base}${path}${search && `?${search}`}`, {
        method,
        signal,
        agent: this.#agent,
        headers: { authorization: this.#authorization, ...(body && { "content-type": contentType }), ...headers },
      });
      outgoing.on("error", (error) => reject(this.#failure(error, signal)));
      outgoing.on("response", (response) => {
        // The server may refuse an upload before it has all of it.
        response.once("end", () => outgoing.writableEnded || outgoing.destroy());
        resolve(response);
      });
      if (body === undefined || body instanceof Uint8Array) outgoing.end(body);
      else {
        outgoing.flushHeaders();
        // Whichever end fails has reported it already.
        pipeline(reportingFailure(body, reject), outgoing).catch(() => undefined);
      }
    });
  }

  async *#read(response: AsyncIterable<Buffer>, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
    try {
      yield* response;
    } catch (error) {
      throw this.#failure(error, signal);
    }
  }

  #failure(error: unknown, signal: AbortSignal | undefined): Error {
    return signal?.aborted ? toError(signal.reason) : new ConnectionError(this.#base, error);
  }
}

/** A source's failure is the caller's own, and must reach it before the broken connection that follows. */
async function* reportingFailure(source: AsyncIterable<Uint8Array>, report: (error: Error) => void) {
  try {
    yield* source;
  } catch (error) {
    report(toError(error));
    throw error;
  }
}

function parseJson(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}
