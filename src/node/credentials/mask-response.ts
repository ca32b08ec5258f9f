import type { Transform } from "node:stream";
import type { Clock } from "../../resources/clock.ts";
import { isNamed, itemsOf, valuesOf, without, type Body, type Field, type Response } from "../gateway/http/message.ts";
import type { Slots } from "../gateway/limits.ts";
import { codings, through, type Coding } from "./codings.ts";
import { maskBody, maskEach } from "./mask-body.ts";
import { Masker, type Masks } from "./masks.ts";
import { Pauses } from "./pauses.ts";

/** A response that cannot be made safe. Its message is for the guest. */
export class EchoError extends Error {}

export interface MaskingTools {
  clock: Clock;
  brotliDecoders: Slots;
  /** Registers what to do when the exchange is over, however it ends. */
  defer: (release: () => void) => void;
}

/** How much of a compressed body is searched before its head is sent, while it can still be encoded anew. */
const lookAheadBytes = 256 * 1024;
/** A little over the best that deflate can do. */
const mostExpansion = 1100;
const freeExpansionBytes = 64 * 1024 * 1024;

/** Keeps a host from answering in a form that cannot be searched. Most requests need no change. */
export function readableRequest(fields: Field[]): Field[] {
  const isReadable = (item: string) => {
    const name = item.replace(/;.*/, "").trim().toLowerCase();
    return name === "" || name === "identity" || codings.has(name);
  };
  return without(fields, ["sec-websocket-extensions"]).map((field) => {
    const items = isNamed(field, "accept-encoding") ? field[1].split(",") : [];
    return items.every(isReadable) ? field : [field[0], items.filter(isReadable).join().trim() || "identity"];
  });
}

export function maskFields(response: Response, masks: Masks): Response {
  return {
    ...response,
    reason: response.reason && masks.inText(response.reason),
    fields: maskEach(response.fields, masks),
  };
}

export async function maskResponse(response: Response, masks: Masks, tools: MaskingTools): Promise<Response> {
  const head = maskFields(response, masks);
  const { body, fields, status } = response;
  if (!body) return head;
  const contentType = valuesOf(fields, "content-type")[0]?.toLowerCase() ?? "";
  const mask = (plain: Body) => maskBody(plain, contentType, masks, tools.clock);
  const name = itemsOf(fields, "content-encoding").join();
  const coding = codings.get(name);
  // A range of a compressed body cannot be decoded.
  if (!coding || status === 206) return { ...head, body: mask(body) };
  if (name === "br") {
    if (!tools.brotliDecoders.take())
      throw new EchoError("too many Brotli responses are open. Try again, or use gzip.");
    tools.defer(() => tools.brotliDecoders.give());
  }
  const owned = (transform: Transform) => (tools.defer(() => transform.destroy()), transform);

  // A download that holds no secret must keep its very bytes, since its hash may be checked.
  const parts = new Pauses(body, tools.clock);
  const search = new Search(coding, masks, owned);
  const ahead: (Buffer | Field[])[] = [];
  const isEvents = contentType.startsWith("text/event-stream");
  while (search.state === "clean" && search.codedBytes < lookAheadBytes && !(isEvents && ahead.length > 0)) {
    const part = await parts.next(ahead.length > 0);
    if (part === undefined || part === "pause") break;
    ahead.push(part);
    if (Buffer.isBuffer(part)) await search.feed(part);
  }
  if (search.state === "undecodable") return { ...head, body: mask(rest(parts, ahead)) };
  const [first] = ahead;
  if (!Buffer.isBuffer(first) || (search.state === "clean" && !isEvents)) {
    return { ...head, body: searched(ahead, parts, search, masks) };
  }
  const plain = through(rest(parts, ahead), owned(coding.decoder(first[0] ?? 0)));
  const recoded = through(mask(plain), owned(coding.encoder()));
  return { ...head, fields: without(head.fields, ["content-length", "content-md5", "content-digest"]), body: recoded };
}

async function* rest(parts: Pauses<Buffer | Field[]>, ahead: (Buffer | Field[])[] = []): Body {
  yield* ahead.splice(0);
  for (let part; (part = await parts.next(false));) if (part !== "pause") yield part;
}

/** Each chunk waits until the next has been searched too, since a secret can begin in one and end in the other. */
async function* searched(
  ahead: (Buffer | Field[])[],
  parts: Pauses<Buffer | Field[]>,
  search: Search,
  masks: Masks,
): Body {
  const release = () => ahead.splice(0).map((part) => (Array.isArray(part) ? maskEach(part, masks) : part));
  for (let part; (part = await parts.next(ahead.length > 0));) {
    if (Buffer.isBuffer(part)) await search.feed(part);
    if (search.state === "found") throw new EchoError("it holds a secret too far into a compressed body to mask it.");
    yield* release();
    if (part !== "pause") ahead.push(part);
  }
  yield* release();
}

/** Decodes a body only to look for secrets in it. */
class Search {
  state: "clean" | "found" | "undecodable" = "clean";
  codedBytes = 0;
  private plainBytes = 0;
  private decoder: Transform | undefined;
  private readonly masker: Masker;

  constructor(
    private readonly coding: Coding,
    masks: Masks,
    private readonly owned: (transform: Transform) => Transform,
  ) {
    this.masker = new Masker(masks);
  }

  async feed(chunk: Buffer): Promise<void> {
    this.codedBytes += chunk.length;
    const decoder = (this.decoder ??= this.open(chunk[0] ?? 0));
    if (decoder.destroyed) return;
    await new Promise<void>((resolve) => {
      const finish = () => {
        decoder.off("close", finish);
        resolve();
      };
      decoder.on("close", finish).write(chunk, finish);
    });
    if (this.masker.hasFound) this.state = "found";
    else if (this.isBomb) throw new EchoError("it expands too far to be searched for secrets.");
    else if (decoder.errored) this.state = "undecodable";
  }

  private get isBomb(): boolean {
    return this.plainBytes > freeExpansionBytes + mostExpansion * this.codedBytes;
  }

  private open(first: number): Transform {
    const decoder = this.owned(this.coding.decoder(first));
    return decoder
      .on("error", () => decoder.destroy())
      .on("data", (plain: Buffer) => {
        this.plainBytes += plain.length;
        this.masker.push(plain);
        if (this.isBomb) decoder.destroy();
      });
  }
}
