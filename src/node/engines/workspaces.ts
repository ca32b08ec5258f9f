import { randomInt } from "node:crypto";
import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { isRoot } from "../host/programs.ts";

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
  constructor(readonly root: string) {}

  async create(): Promise<Workspace> {
    const number = firstUid + randomInt(uidCount);
    const directory = join(this.root, String(number));
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    // `mkdir` returns nothing if the directory was there already.
    if (!(await mkdir(directory, { recursive: true }))) return this.create();
    return { id: String(number), directory, uid: isRoot() ? number : undefined, remove: () => remove(directory) };
  }

  /** Lists what an earlier run left, and returns the work of removing it, which may go on beside new machines. */
  async findLeftovers(): Promise<() => Promise<void>> {
    await mkdir(this.root, { recursive: true, mode: 0o700 });
    const names = await readdir(this.root);
    return async () => {
      for (const name of names) await remove(join(this.root, name));
    };
  }
}

function remove(directory: string): Promise<void> {
  return rm(directory, { recursive: true, force: true });
}
