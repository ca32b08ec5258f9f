import type { Chunk } from "../../../protocol/rpc/service.ts";
import { SpaceError } from "../../../resources/errors.ts";

/**
 * Holds a guest to the length that it announced. A client would take surplus bytes for its next reply, and would wait
 * for ever for missing ones. The last chunk is held until the stream has ended well, since it makes the file look whole.
 */
export async function* exactly(length: number, chunks: AsyncIterable<Chunk>): AsyncGenerator<Chunk> {
  let left = length;
  let last: Chunk | undefined;
  for await (const chunk of chunks) {
    left -= chunk.data.length;
    if (left < 0) break;
    if (left > 0) yield chunk;
    else last ??= chunk;
  }
  if (left !== 0) throw new SpaceError("guest_fault", "The file changed size while it was read. Read it again.");
  if (last) yield last;
}
