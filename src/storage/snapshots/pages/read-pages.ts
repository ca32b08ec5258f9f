import { ahead } from "../ahead.ts";
import type { StoredFile } from "../format/entry.ts";
import { pageBytes, type PageRun } from "../repository.ts";
import type { PackReader } from "./pack-reader.ts";
import { readWindow, type MappedPage, type Window } from "./page-map.ts";

const framesPerRequest = 8;
const requestsAhead = 6;

/** Pages that are next to each other both in their file and in their frame. */
interface Stretch {
  page: number;
  item: number;
  count: number;
}

interface Request {
  pack: string;
  frames: { index: number; stretches: Stretch[] }[];
}

/** Each frame is fetched once, and neighbours together. `pages` rise. */
function planRequests(pages: MappedPage[]): Request[] {
  const packs = new Map<string, (Stretch[] | undefined)[]>();
  for (const { page, ref } of pages) {
    const frames = packs.get(ref.frame.pack) ?? [];
    packs.set(ref.frame.pack, frames);
    const stretches = (frames[ref.frame.index] ??= []);
    const last = stretches.at(-1);
    if (last && last.page + last.count === page && last.item + last.count === ref.item) last.count++;
    else stretches.push({ page, item: ref.item, count: 1 });
  }
  const requests: Request[] = [];
  for (const [pack, frames] of packs) {
    for (let first = 0; first < frames.length; first += framesPerRequest) {
      const wanted = frames
        .slice(first, first + framesPerRequest)
        .flatMap((stretches, offset) => (stretches ? [{ index: first + offset, stretches }] : []));
      if (wanted.length > 0) requests.push({ pack, frames: wanted });
    }
  }
  return requests;
}

async function fetchRuns(reader: PackReader, { pack, frames }: Request): Promise<PageRun[]> {
  const indexes = frames.map(({ index }) => index);
  return (await reader.frames(pack, indexes)).flatMap((plain, position) =>
    (frames[position]?.stretches ?? []).map(({ page, item, count }) => ({
      offset: page * pageBytes,
      data: plain.subarray(item * pageBytes, (item + count) * pageBytes),
    })),
  );
}

/** In no order. */
export async function* readPages(reader: PackReader, pages: MappedPage[]): AsyncGenerator<PageRun> {
  for await (const runs of ahead(planRequests(pages), requestsAhead, (request) => fetchRuns(reader, request))) {
    yield* runs;
  }
}

export async function* readFile(reader: PackReader, { root, sizeBytes }: StoredFile): AsyncGenerator<PageRun> {
  for (let fromPage: number | undefined = 0; fromPage !== undefined;) {
    const window: Window = await readWindow(reader, root, fromPage);
    for await (const { offset, data } of readPages(reader, window.pages)) {
      yield { offset, data: data.subarray(0, sizeBytes - offset) };
    }
    fromPage = window.nextPage;
  }
}
