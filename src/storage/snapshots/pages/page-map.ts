import { fanOut, type MapNode, type Ref } from "../format/nodes.ts";
import type { PackReader } from "./pack-reader.ts";

/** Leaves are level 0. Every map is this tall, so a file can grow to 128 TiB without its map changing shape. */
export const rootLevel = 6;

/** How many pages lie under each child of a node. */
export const childSpan = (level: number) => fanOut ** level;

export interface Visit {
  ref: Ref;
  level: number;
  firstPage: number;
  children: MapNode;
}

export interface MappedPage {
  page: number;
  ref: Ref;
}

interface WalkOptions {
  /** Nodes that end before this page are left out. */
  fromPage?: number;
  /** A node for which this is false is left out, with all beneath it. */
  enter?: (ref: Ref) => boolean;
}

/** The nodes of a map in page order, each before its children. */
export async function* walk(
  reader: PackReader,
  root: Ref | undefined,
  { fromPage = 0, enter = () => true }: WalkOptions = {},
): AsyncGenerator<Visit> {
  const load = async (ref: Ref, level: number, firstPage: number): Promise<Visit> => {
    return { ref, level, firstPage, children: await reader.node(ref) };
  };
  const stack = root && enter(root) ? [await load(root, rootLevel, 0)] : [];
  for (let visit = stack.pop(); visit; visit = stack.pop()) {
    yield visit;
    const { level, firstPage, children } = visit;
    if (level === 0) continue;
    const span = childSpan(level);
    const loading = children.flatMap((child, index) => {
      const start = firstPage + index * span;
      return child && start + span > fromPage && enter(child) ? [load(child, level - 1, start)] : [];
    });
    stack.push(...(await Promise.all(loading)).reverse());
  }
}

/** A stretch of a map that is small enough to hold in memory. */
export interface Window {
  pages: MappedPage[];
  nodes: Omit<Visit, "children">[];
  /** Undefined at the end of the file. */
  nextPage: number | undefined;
}

const pagesPerWindow = 65_536;

export async function readWindow(reader: PackReader, root: Ref | undefined, fromPage: number): Promise<Window> {
  const window: Window = { pages: [], nodes: [], nextPage: undefined };
  for await (const { children, ...node } of walk(reader, root, { fromPage })) {
    if (window.pages.length >= pagesPerWindow) return { ...window, nextPage: node.firstPage };
    window.nodes.push(node);
    if (node.level > 0) continue;
    children.forEach((ref, index) => ref && window.pages.push({ page: node.firstPage + index, ref }));
  }
  return window;
}
