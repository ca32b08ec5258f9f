import { randomUUID } from "node:crypto";
import { chmod, chown, mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SpaceError } from "../../resources/errors.ts";
import { copySparse } from "../engines/disks.ts";
import { snapshotFiles } from "../engines/engine.ts";
import { listExtents } from "../engines/extents.ts";
import type { HostTools } from "../engines/host-tools.ts";
import { together } from "../host/together.ts";
import type { Shelved, ShelfId, ShelvedFile } from "./contract.ts";
import { asSnapshotError } from "./disk-errors.ts";
import { PageSet } from "./page-set.ts";

/** Who may remove an entry. */
type Owner = "agent" | "machine";

const mostEntries = 8192;
const names = ["state", "memory", "disk"] as const;

/**
 * The directories of snapshot files that the supervisor shares with the agent. The agent can change what is in a file,
 * but cannot add, remove or rename one, so it can never swap one for a link.
 */
export class Shelf {
  private readonly owners = new Map<string, Owner>();

  constructor(
    private readonly root: string,
    private readonly tools: HostTools,
    private readonly agentGroup: number | undefined,
  ) {}

  /** Returns the work of removing what an earlier run left. The root itself stays, since the agent has it mounted. */
  async open(): Promise<() => Promise<void>> {
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    await this.permit(this.root, this.agentGroup === undefined ? 0o700 : 0o750);
    const leftovers = await readdir(this.root);
    return async () => {
      for (const name of leftovers) await rm(join(this.root, name), { recursive: true, force: true });
    };
  }

  /** An entry whose files are copies of those in `from`, or else empty. */
  async add(owner: Owner, from?: string): Promise<Shelved> {
    if (this.owners.size >= mostEntries) throw new SpaceError("storage_full", "The node holds too many snapshots.");
    const shelfId = randomUUID();
    const directory = join(this.root, shelfId);
    this.owners.set(shelfId, owner);
    try {
      await mkdir(directory);
      await this.permit(directory, 0o750);
      if (from) await together(...names.map((name) => copySparse(join(from, name), join(directory, name))));
      await this.share({ shelfId });
      return { shelfId, directory };
    } catch (error) {
      await this.remove(owner, { shelfId });
      throw asSnapshotError(error);
    }
  }

  locate({ shelfId }: ShelfId): string {
    if (!this.owners.has(shelfId)) throw new SpaceError("not_found", "The node no longer holds that snapshot.");
    return join(this.root, shelfId);
  }

  /** Makes the files that are missing, and opens all to the agent. */
  async share(entry: ShelfId): Promise<void> {
    const shareFile = async (path: string) => {
      await writeFile(path, "", { flag: "a" });
      // A VMM has an id of its own, and reads through a mount. The directories keep everyone else out.
      await this.permit(path, 0o664);
    };
    await together(...Object.values(snapshotFiles(this.locate(entry))).map(shareFile));
  }

  async mapData(entry: ShelvedFile, mostBytes: number): Promise<PageSet> {
    const path = join(this.locate(entry), entry.file);
    const { size } = await stat(path);
    if (size > mostBytes) throw new SpaceError("too_large", "The file is larger than any VM of this node.");
    const pages = new PageSet(size);
    for (const extent of await listExtents(this.tools, path)) pages.add(extent);
    return pages;
  }

  async remove(owner: Owner, { shelfId }: ShelfId): Promise<void> {
    if (this.owners.get(shelfId) !== owner) return;
    await rm(join(this.root, shelfId), { recursive: true, force: true });
    this.owners.delete(shelfId);
  }

  async clear(owner: Owner): Promise<void> {
    await Promise.all([...this.owners.keys()].map((shelfId) => this.remove(owner, { shelfId })));
  }

  private async permit(path: string, mode: number): Promise<void> {
    if (this.agentGroup !== undefined) await chown(path, -1, this.agentGroup);
    await chmod(path, mode);
  }
}
