import type { Transform } from "node:stream";
import type { Clock } from "../../resources/clock.ts";
import { itemsOf, valuesOf, without, type Body, type Field, type Response } from "../gateway/http/message.ts";
import { codings, through } from "./codings.ts";
import { EchoError } from "./echo-error.ts";
import { Expansion } from "./expansion.ts";
import { maskBody, maskEach } from "./mask-body.ts";
import type { Masks } from "./masks.ts";
import { Pauses } from "./pauses.ts";
import { Search } from "./search.ts";

export interface MaskingTools {
  clock: Clock;
  /** Whether this exchange has one of the sandbox's Brotli decoders, or can take one now. */
  claimBrotli: () => boolean;
  /** Registers what to do when the exchange is over, however it ends. */
  defer: (release: () => void) => void;
}

/** How much of a compressed body is searched before its head is sent, while it can still be encoded anew. */
const lookAheadBytes = 256 * 1024;
const lookAheadMs = 1000;
const lookAheadParts = 1024;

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
  if (name === "br" && !tools.claimBrotli()) {
    throw new EchoError("too many Brotli responses are open. Try again, or use gzip.");
  }
  const owned = (transform: Transform) => (tools.defer(() => transform.destroy()), transform);

  // A download that holds no secret must keep its very bytes, since its hash may be checked.
  const parts = new Pauses(body, tools.clock);
  const search = new Search(coding, masks, owned);
  const ahead: (Buffer | Field[])[] = [];
  const isEvents = contentType.startsWith("text/event-stream");
  const untilMs = tools.clock.now() + lookAheadMs;
  const hasRoom = () =>
    search.expansion.codedBytes < lookAheadBytes && ahead.length < lookAheadParts && tools.clock.now() < untilMs;
  while (search.state === "clean" && (ahead.length === 0 || (!isEvents && hasRoom()))) {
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
  search.close();
  const expansion = new Expansion();
  const coded = expansion.counting(rest(parts, ahead), "codedBytes");
  const plain = expansion.counting(through(coded, owned(coding.decoder(first[0] ?? 0))), "plainBytes");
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
