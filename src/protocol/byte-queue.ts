const mostLooseChunks = 64;
const longestJoinedBytes = 4096;

/** Bytes that arrive in chunks and leave in other sizes, copied only where a read spans chunks. */
export class ByteQueue {
  private chunks: Buffer[] = [];
  length = 0;

  push(chunk: Buffer): void {
    if (chunk.length === 0) return;
    this.chunks.push(chunk);
    this.length += chunk.length;
  }

  /** As `push`, where the sender chooses the chunks. Each costs hundreds of bytes beyond its own, so crumbs are joined. */
  gather(chunk: Buffer): void {
    const last = this.chunks.length >= mostLooseChunks ? this.chunks.at(-1) : undefined;
    if (last && last.length + chunk.length <= longestJoinedBytes) {
      this.chunks[this.chunks.length - 1] = unpinned(Buffer.concat([last, chunk]));
      this.length += chunk.length;
    } else {
      this.push(chunk);
    }
  }

  /** Up to `count` bytes from `offset`, which stay queued. */
  peek(count: number, offset = 0): Buffer {
    const parts = this.peekParts(count, offset);
    return parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts);
  }

  /** The same, as they lie, with no copy. */
  peekParts(count: number, offset = 0): Buffer[] {
    const parts: Buffer[] = [];
    for (const chunk of this.chunks) {
      if (count === 0) break;
      if (offset < chunk.length) {
        const part = offset === 0 && count >= chunk.length ? chunk : chunk.subarray(offset, offset + count);
        parts.push(part);
        count -= part.length;
      }
      offset = Math.max(offset - chunk.length, 0);
    }
    return parts;
  }

  at(offset: number): number | undefined {
    for (const chunk of this.chunks) {
      if (offset < chunk.length) return chunk[offset];
      offset -= chunk.length;
    }
    return undefined;
  }

  drop(count: number): void {
    this.length -= count;
    let whole = 0;
    for (const chunk of this.chunks) {
      if (count < chunk.length) {
        if (count > 0) this.chunks[whole] = chunk.subarray(count);
        break;
      }
      count -= chunk.length;
      whole++;
    }
    this.chunks.splice(0, whole);
  }

  take(count: number): Buffer {
    const bytes = this.peek(count);
    this.drop(bytes.length);
    return bytes;
  }

  takeParts(count: number): Buffer[] {
    const parts = this.peekParts(count);
    this.drop(Math.min(count, this.length));
    return parts;
  }

  /** Drops all that lies before the first `byte`, or everything if there is none. */
  skipTo(byte: number): void {
    let skipped = 0;
    for (const chunk of this.chunks) {
      const index = chunk[0] === byte ? 0 : chunk.indexOf(byte);
      skipped += index < 0 ? chunk.length : index;
      if (index >= 0) break;
    }
    if (skipped > 0) this.drop(skipped);
  }
}

/** The same bytes, copied if they are a small part of a larger buffer, all of which they would keep alive. */
export function unpinned(bytes: Buffer): Buffer {
  return bytes.buffer.byteLength > 2 * bytes.length + 256 ? Buffer.from(new Uint8Array(bytes).buffer) : bytes;
}

/** As `unpinned`, but it spares the bulk of a transfer. A socket yields at most 64 KiB, so those keep little alive. */
export function unpinnedIfSmall(bytes: Buffer): Buffer {
  return bytes.length < 32 * 1024 ? unpinned(bytes) : bytes;
}
