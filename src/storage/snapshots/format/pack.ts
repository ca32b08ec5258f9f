import { promisify } from "node:util";
import { brotliCompress, brotliDecompress, constants } from "node:zlib";
import { z } from "zod";
import type { DataKey } from "../../keys/keys.ts";
import { pageBytes } from "../repository.ts";
import { decodeEnvelope, encodeEnvelope } from "./envelope.ts";
import { seal, unseal, type Binding } from "./sealing.ts";

export const pagesPerFrame = 64;
export const frameBytes = pagesPerFrame * pageBytes;
/** Even if nothing compresses, a pack stays under 8 MiB. */
export const framesPerPack = 31;

const compress = promisify(brotliCompress);
const decompress = promisify(brotliDecompress);
/** Page maps are small, and are most of what an idle snapshot can save on. */
const quality = { pages: 1, nodes: 5 };

/** A frame that has been collected has length 0, so the others keep their numbers. */
const PackHeader = z.object({ frames: z.array(z.int().min(0)) });

export interface Extent {
  offset: number;
  length: number;
}

export function encodePack(frames: Buffer[]): Buffer {
  return Buffer.concat([encodeEnvelope({ frames: frames.map(({ length }) => length) }), ...frames]);
}

/** Where each frame lies. `start` need only hold the header. */
export function decodePackIndex(object: string, start: Buffer): Extent[] {
  const { header, bodyOffset } = decodeEnvelope(object, start, PackHeader);
  let end = bodyOffset;
  return header.frames.map((length) => ({ offset: (end += length) - length, length }));
}

const binding = (object: string, index: number): Binding => ({ object, context: Buffer.from(`frame ${index}`) });

export async function sealFrame(
  key: DataKey,
  place: { object: string; index: number },
  kind: keyof typeof quality,
  plain: Buffer,
): Promise<Buffer> {
  const params = { [constants.BROTLI_PARAM_QUALITY]: quality[kind], [constants.BROTLI_PARAM_LGWIN]: 18 };
  const compressed = await compress(plain, { params, chunkSize: plain.length + 1024 });
  return seal(key, binding(place.object, place.index), compressed);
}

export async function openFrame(key: DataKey, place: { object: string; index: number }, box: Buffer): Promise<Buffer> {
  // Room for the whole frame, as a rule, so that it takes one trip to the thread pool.
  const chunkSize = Math.min(frameBytes + 1024, 4 * pageBytes + 16 * box.length);
  return decompress(await unseal(key, binding(place.object, place.index), box), { chunkSize });
}
