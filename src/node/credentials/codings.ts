import type { Transform } from "node:stream";
import * as zlib from "node:zlib";
import { toError } from "../../resources/errors.ts";
import type { Body, Field } from "../gateway/http/message.ts";
import { drained, ignore } from "../gateway/http/streams.ts";

export interface Coding {
  /** Takes the body's first byte. */
  decoder: (first: number) => Transform;
  /** It flushes each chunk, so that a stream stays one. */
  encoder: () => Transform;
}

const { Z_SYNC_FLUSH, BROTLI_OPERATION_FLUSH, BROTLI_PARAM_QUALITY, BROTLI_PARAM_LGWIN } = zlib.constants;
const quickly = { flush: Z_SYNC_FLUSH, level: 1 };
const gzip: Coding = { decoder: () => zlib.createGunzip(), encoder: () => zlib.createGzip(quickly) };

/** The content codings that the gateway can look inside. */
export const codings = new Map<string, Coding>([
  ["gzip", gzip],
  ["x-gzip", gzip],
  [
    "deflate",
    {
      // Some servers leave out the zlib header.
      decoder: (first) => ((first & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw()),
      encoder: () => zlib.createDeflate(quickly),
    },
  ],
  [
    "br",
    {
      decoder: () => zlib.createBrotliDecompress(),
      encoder: () =>
        zlib.createBrotliCompress({
          flush: BROTLI_OPERATION_FLUSH,
          params: { [BROTLI_PARAM_QUALITY]: 2, [BROTLI_PARAM_LGWIN]: 18 },
        }),
    },
  ],
]);

/** Runs a body's bytes through a transform, which it leaves to the caller to destroy. */
export async function* through(body: Body, transform: Transform): Body {
  let trailers: Field[] = [];
  async function feed(): Promise<void> {
    for await (const part of body) {
      if (transform.destroyed) continue;
      if (Array.isArray(part)) trailers = part;
      else if (part.length > 0 && !transform.write(part)) await drained(transform);
    }
    transform.end();
  }
  const fed = feed();
  fed.catch((error: unknown) => transform.destroy(toError(error)));
  const output: AsyncIterable<Buffer> = transform.on("error", ignore);
  yield* output;
  await fed;
  if (trailers.length > 0) yield trailers;
}
