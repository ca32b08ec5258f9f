import type { Duplex } from "node:stream";

/** As it was sent, one character for each byte. */
export type Field = [name: string, value: string];

/** Bytes, and then perhaps trailers. It throws if it is cut. */
export type Body = AsyncIterable<Buffer | Field[]>;

export interface Request {
  method: string;
  target: string;
  /** HTTP/2's `:authority`. */
  authority?: string | undefined;
  fields: Field[];
  body?: Body | undefined;
}

export interface Response {
  status: number;
  /** HTTP/2 has none. */
  reason?: string | undefined;
  fields: Field[];
  body?: Body | undefined;
  /** Only the end of its connection ends the body. */
  endsWithConnection?: boolean;
}

/** One request of a guest's, and the way to answer it, in either version of HTTP. */
export interface Exchange {
  request: Request;
  /** Aborts when the guest gives up, or on `cut`. */
  signal: AbortSignal;
  /** Sends a 1xx response other than 101. */
  inform(response: Response): void;
  /** Settles once the whole body is on its way. */
  respond(response: Response): Promise<void>;
  /** Sends a 101, and hands over the connection. */
  upgrade(response: Response): Duplex;
  /** Ends the exchange in a way that the guest cannot take for success. */
  cut(): void;
}

/** Settles when it is done with both bodies, and never rejects. */
export type Handler = (exchange: Exchange) => Promise<void>;

/** An upstream's response. */
export interface Answer extends Response {
  /** The connection, after a 101. */
  tunnel?: Duplex;
  /** Cuts the exchange if it is unfinished. */
  release: () => void;
  /** Settles once no more of the request's body is wanted, and never rejects. */
  uploaded?: Promise<void> | undefined;
}

export interface Call {
  request: Request;
  signal: AbortSignal;
  inform: (response: Response) => void;
  /** Called each time that the request is handed to a connection. */
  onSent: () => void;
}

/** A peer broke HTTP's rules. The message quotes nothing that it sent. */
export class MalformedError extends Error {}

/** A request does not even begin as HTTP does. */
export class NotHttpError extends MalformedError {}

/** A request's body turned out to be malformed after its head had gone. */
export class BadUploadError extends Error {}

/** A stream stopped before its end. */
export class CutError extends Error {
  constructor() {
    super("The connection was cut.");
  }
}

/** The upstream hung up without a byte of an answer, as one does that closes an idle connection. */
export class UnansweredError extends Error {}

export const mostHeadBytes = 64 * 1024;
/** They are passed on with no backpressure. */
export const mostInformational = 32;

/** `lowerName` is in lower case. */
export function isNamed([name]: Field, lowerName: string): boolean {
  return name.length === lowerName.length && name.toLowerCase() === lowerName;
}

export function valuesOf(fields: Field[], lowerName: string): string[] {
  return fields.filter((field) => isNamed(field, lowerName)).map(([, value]) => value);
}

/** The items of a comma-separated header, in lower case. */
export function itemsOf(fields: Field[], lowerName: string): string[] {
  const values = valuesOf(fields, lowerName);
  if (values.length === 0) return values;
  const items = values.join().toLowerCase().split(",");
  return items.map((item) => item.trim()).filter((item) => item !== "");
}

export function without(fields: Field[], lowerNames: string[]): Field[] {
  return fields.filter(([name]) => !lowerNames.includes(name.toLowerCase()));
}

/** Those that say where a message goes and where it ends. */
export const framingFields = [
  "host",
  "content-length",
  "transfer-encoding",
  "connection",
  "proxy-connection",
  "keep-alive",
  "upgrade",
  "te",
  "trailer",
  "expect",
];

/** Not for a `Readable`, which costs more to make than a small response does to relay. */
export function bodyFrom(parts: (Buffer | Field[])[]): Body {
  return {
    [Symbol.asyncIterator]() {
      const iterator = parts.values();
      return { next: () => Promise.resolve(iterator.next()) };
    },
  };
}
