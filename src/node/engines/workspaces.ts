import { randomInt } from "node:crypto";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { isRoot } from "../host/programs.ts";
import type { Cgroups } from "./cgroups.ts";

/** The one directory that holds all the files of a machine. */
export interface Workspace {
  /** Unique on the node while the workspace exists. */
  id: string;
  directory: string;
  /** The user and group id for this machine's VMM alone. Undefined if the node is not root, and has none to give. */
  uid: number | undefined;
  remove(): Promise<void>;
}

/** Above the ranges that distributions and systemd hand out. Drawing at random keeps two nodes on one host apart. */
const firstUid = 0x7000_0000;
const uidCount = 0x0800_0000;

export class Workspaces {
  /** A workspace's cgroups, if its VMM was given any, go when it does. */
  constructor(
    readonly root: string,
    private readonly cgroups?: Cgroups,
  ) {}

  async create(): Promise<Workspace> {
    const uid = firstUid + randomInt(uidCount);
    const id = String(uid);
    const directory = join(this.root, id);
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    // `mkdir` returns nothing if the directory was there already.
    if (!(await mkdir(directory, { recursive: true }))) return this.create();
    return { id, directory, uid: isRoot() ? uid : undefined, remove: () => this.remove(id) };
  }

  /** Lists what an earlier run left, and returns the work of removing it, which may go on beside new machines. */
  async findLeftovers(): Promise<() => Promise<void>> {
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    const names = await readdir(this.root);
    return async () => {
      for (const id of names) await this.remove(id);
    };
  }

  /** The directory goes last, since it is how a later run would find the cgroups. */
  private async remove(id: string): Promise<void> {
    await this.cgroups?.remove(id);
    await rm(join(this.root, id), { recursive: true, force: true });
  }
}
