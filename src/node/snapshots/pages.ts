import { open, type FileHandle } from "node:fs/promises";
import { pageBytes, type PageRun } from "../../storage/snapshots/repository.ts";
import type { Extent } from "../engines/engine.ts";
import { together } from "../host/together.ts";
import { PageSet } from "../supervisor/page-set.ts";

/** Pages that lie within one of these are read in one call, with whatever is between them. */
const windowBytes = 256 * 1024;

/** Reads the windows of one file into one buffer, so that memory does not grow with the file. */
class WindowReader {
  private readonly buffer = Buffer.allocUnsafe(windowBytes);
  private start = 0;
  private length = 0;

  constructor(private readonly file: FileHandle) {}

  async load(extents: Extent[]): Promise<void> {
    const last = extents.at(-1) ?? { offset: 0, length: 0 };
    this.start = extents[0]?.offset ?? 0;
    const wanted = Math.ceil((last.offset + last.length - this.start) / pageBytes) * pageBytes;
    this.length = (await this.file.read(this.buffer, 0, wanted, this.start)).bytesRead;
  }

  /** Cut short where the file ends. */
  slice(offset: number, length: number): Buffer {
    return this.buffer.subarray(offset - this.start, Math.min(offset - this.start + length, this.length));
  }

  runs(extents: Extent[]): PageRun[] {
    return extents.map(({ offset, length }) => {
      const data = this.slice(offset, length);
      if (data.length < length) throw new Error(`A snapshot's file ends before byte ${offset + length}.`);
      return { offset, data };
    });
  }
}

export async function withFile<T>(path: string, flags: string, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags);
  return use(file).finally(() => file.close());
}

/** Those of the candidates in which two files differ. */
export function comparePages(paths: [string, string], candidates: PageSet, signal: AbortSignal): Promise<PageSet> {
  return withFile(paths[0], "r", (first) =>
    withFile(paths[1], "r", async (second) => {
      const [one, other] = [new WindowReader(first), new WindowReader(second)];
      const differing = new PageSet(candidates.fileBytes);
      for (const extents of candidates.windows(windowBytes)) {
        signal.throwIfAborted();
        await together(one.load(extents), other.load(extents));
        for (const { offset, length } of extents) {
          for (let at = offset; at < offset + length; at += pageBytes) {
            if (!one.slice(at, pageBytes).equals(other.slice(at, pageBytes))) differing.add({ offset: at, length: 1 });
          }
        }
      }
      return differing;
    }),
  );
}

/** Each run's bytes last only until the next is asked for. */
export async function* readPages(path: string, pages: PageSet): AsyncGenerator<PageRun> {
  for await (const runs of readWindows(path, pages)) yield* runs;
}

/** Writes some pages of one file over another, and gives that the set's size. */
export function copyPages(from: string, to: string, pages: PageSet): Promise<void> {
  return withFile(to, "r+", async (target) => {
    await target.truncate(pages.fileBytes);
    for await (const runs of readWindows(from, pages)) await together(...runs.map((run) => writeRun(target, run)));
  });
}

export async function writeRun(file: FileHandle, { offset, data }: PageRun): Promise<void> {
  for (let done = 0; done < data.length;) {
    done += (await file.write(data, done, data.length - done, offset + done)).bytesWritten;
  }
}

async function* readWindows(path: string, pages: PageSet): AsyncGenerator<PageRun[]> {
  const file = await open(path);
  try {
    const reader = new WindowReader(file);
    for (const extents of pages.windows(windowBytes)) {
      await reader.load(extents);
      yield reader.runs(extents);
    }
  } finally {
    await file.close();
  }
}
