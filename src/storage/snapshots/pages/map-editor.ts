import { fanOut, type MapNode, type Ref } from "../format/nodes.ts";
import type { PackReader } from "./pack-reader.ts";
import { childSpan, rootLevel } from "./page-map.ts";
import type { Upload } from "./upload.ts";

interface OpenNode {
  level: number;
  firstPage: number;
  children: MapNode;
  changed: boolean;
}

const indexIn = ({ level, firstPage }: OpenNode, page: number) => Math.floor((page - firstPage) / childSpan(level));

/** Makes a page map from its parent's. Calls come in rising order of page, so it holds only one path from the root. */
export class MapEditor {
  private readonly path: OpenNode[] = [];

  constructor(
    private readonly reader: PackReader,
    private readonly upload: Upload,
    private root: Ref | undefined,
  ) {}

  async get(page: number): Promise<Ref | undefined> {
    const leaf = await this.seek(page, 0);
    return leaf.children[indexIn(leaf, page)];
  }

  /** With no `ref`, the page becomes a hole. */
  async set(page: number, ref: Ref | undefined): Promise<void> {
    const leaf = await this.seek(page, 0);
    replace(leaf, indexIn(leaf, page), ref);
  }

  /** Has a node stored anew, though nothing in it changes. */
  async rewrite(firstPage: number, level: number): Promise<void> {
    (await this.seek(firstPage, level)).changed = true;
  }

  /** Makes holes of this page and all after it. */
  async truncate(page: number): Promise<void> {
    await this.set(page, undefined);
    for (const node of this.path) {
      for (let index = indexIn(node, page) + 1; index < fanOut; index++) replace(node, index, undefined);
    }
  }

  finish(): Ref | undefined {
    while (this.path.length > 0) this.close();
    return this.root;
  }

  private async seek(page: number, level: number): Promise<OpenNode> {
    for (;;) {
      const node = this.path.at(-1);
      if (!node) await this.open(this.root, rootLevel, 0);
      else if (indexIn(node, page) >= fanOut || node.level < level) this.close();
      else if (node.level === level) return node;
      else {
        const index = indexIn(node, page);
        await this.open(node.children[index], node.level - 1, node.firstPage + index * childSpan(node.level));
      }
    }
  }

  private async open(ref: Ref | undefined, level: number, firstPage: number): Promise<void> {
    const children = ref ? await this.reader.node(ref) : new Array<undefined>(fanOut).fill(undefined);
    this.path.push({ level, firstPage, children, changed: false });
  }

  private close(): void {
    const node = this.path.pop();
    if (!node?.changed) return;
    const ref = node.children.some(Boolean) ? this.upload.addNode(node.children) : undefined;
    const parent = this.path.at(-1);
    if (parent) replace(parent, indexIn(parent, node.firstPage), ref);
    else this.root = ref;
  }
}

function replace(node: OpenNode, index: number, ref: Ref | undefined): void {
  node.changed ||= node.children[index] !== ref;
  node.children[index] = ref;
}
