import { parsePackId, type Slot } from "../format/names.ts";
import { frameKey, type FrameRef } from "../format/nodes.ts";
import type { StoredFile } from "../format/entry.ts";
import { pageBytes } from "../repository.ts";
import type { PackReader } from "./pack-reader.ts";
import { readWindow, type MappedPage, type Window } from "./page-map.ts";
import { readPages } from "./read-pages.ts";

/** Most commits store only what changed, and a short history has too few packs to gain anything. */
export const foldsAt = (generation: number) => generation >= 16 && generation % 8 === 0;

// Waste is what a restore spends beyond the pages that it wants, counted in the time that one page takes.
const wastePerPack = 48;
const allowedWaste = (pages: number) => 8 * wastePerPack + pages / 16;
/** Storing a page again must save at least this much, which bounds what folding adds to the store. */
const leastSavedPerPage = { old: 0.25, recent: 2 };
/** Most of what is left in a pack this recent is about to be replaced anyway. */
const recentSlots = 32;
const mostPagesPerFold = 4096;

/** A page to store again, or a node if it has a `level`. */
export type Move = { page: number; data: Buffer } | { page: number; level: number };

export interface Fold {
  /** In the order of a walk. */
  moves: Move[];
  surveyFrom: number;
}

interface FrameUse {
  frame: FrameRef;
  pages: MappedPage[];
}

function wasteByFrame(pages: MappedPage[]): (FrameUse & { waste: number })[] {
  const uses = new Map<string, FrameUse>();
  const framesInPack = new Map<string, number>();
  for (const mapped of pages) {
    const { frame } = mapped.ref;
    const use = uses.get(frameKey(frame)) ?? { frame, pages: [] };
    if (use.pages.push(mapped) > 1) continue;
    uses.set(frameKey(frame), use);
    framesInPack.set(frame.pack, (framesInPack.get(frame.pack) ?? 0) + 1);
  }
  return [...uses.values()].map(({ frame, pages }) => {
    return { frame, pages, waste: frame.items - pages.length + wastePerPack / (framesInPack.get(frame.pack) ?? 1) };
  });
}

/** Gives up the frames that waste the most for each page in use, until the rest waste little. */
function chooseMoves(window: Window, target: Slot): { pages: MappedPage[]; nodes: Window["nodes"] } {
  const uses = wasteByFrame(window.pages).sort((a, b) => b.waste / b.pages.length - a.waste / a.pages.length);
  let excess = uses.reduce((sum, { waste }) => sum + waste, 0) - allowedWaste(window.pages.length);
  const pages: MappedPage[] = [];
  const keptUploads = new Set<string | undefined>();
  for (const use of uses) {
    const pack = parsePackId(use.frame.pack);
    const age = pack?.uid === target.session.uid && target.seq - pack.seq <= recentSlots ? "recent" : "old";
    const worthIt = use.waste / use.pages.length >= leastSavedPerPage[age];
    if (excess > 0 && worthIt && pages.length + use.pages.length <= mostPagesPerFold) {
      pages.push(...use.pages);
      excess -= use.waste;
    } else keptUploads.add(pack?.upload);
  }
  // A commit that only made holes leaves nodes and no pages, and its pack would otherwise be needed for ever.
  const nodes = window.nodes.filter(({ ref }) => !keptUploads.has(parsePackId(ref.frame.pack)?.upload));
  return { pages: pages.sort((a, b) => a.page - b.page), nodes };
}

/** Surveys the next window of a file, and fetches what is better stored again than left in its old pack. */
export async function planFold(reader: PackReader, file: StoredFile, target: Slot): Promise<Fold> {
  const window = await readWindow(reader, file.root, file.surveyFrom);
  const { pages, nodes } = chooseMoves(window, target);
  const moves: Move[] = nodes.map(({ firstPage, level }) => ({ page: firstPage, level }));
  for await (const { offset, data } of readPages(reader, pages)) {
    for (let start = 0; start < data.length; start += pageBytes) {
      // A copy, so that one page does not keep its whole frame in memory.
      moves.push({ page: (offset + start) / pageBytes, data: Buffer.from(data.subarray(start, start + pageBytes)) });
    }
  }
  return { moves: moves.sort((a, b) => a.page - b.page), surveyFrom: window.nextPage ?? 0 };
}
