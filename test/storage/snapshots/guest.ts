import { createHash } from "node:crypto";
import type { SnapshotNeeds } from "../../../src/resources/snapshot.ts";
import {
  pageBytes,
  type Changes,
  type FileChange,
  type FileName,
  type Repository,
  type Snapshot,
} from "../../../src/storage/snapshots/repository.ts";
import { patternedBytes } from "../../support/patterned-bytes.ts";
import { GiB, MiB } from "../../support/scale.ts";

export const signal = new AbortController().signal;
export const allFiles: FileName[] = ["state", "memory", "disk"];
export const digestOf = (bytes: string | Buffer) => createHash("sha256").update(bytes).digest("hex");

export const needs: SnapshotNeeds = {
  engine: "qemu",
  vmmVersion: "7.2.0",
  cpu: "qemu64",
  format: "qemu-7",
  size: { cpu: 1, memoryMiB: 512, diskMiB: 2048 },
  images: { kernel: digestOf("k"), initramfs: digestOf("i"), tools: digestOf("t"), root: digestOf("r") },
};

const zeros = Buffer.alloc(pageBytes);

/** A test double: a guest's three files at one instant, as their pages that are not zeros. Each change gives a new one. */
export class FakeGuest {
  constructor(
    readonly sizes: Record<FileName, number> = { state: 6000, memory: 512 * MiB, disk: 1024 * GiB },
    readonly pages: Record<FileName, Map<number, Buffer>> = { state: new Map(), memory: new Map(), disk: new Map() },
  ) {}

  /** Content that does not compress, and is the same for the same seed. */
  write(file: FileName, pages: number[], seed: number): FakeGuest {
    const bytes = patternedBytes(pages.length * pageBytes, seed);
    return this.put(file, pages, (index) => bytes.subarray(index * pageBytes, (index + 1) * pageBytes));
  }

  zero(file: FileName, pages: number[]): FakeGuest {
    return this.put(file, pages, () => zeros);
  }

  put(file: FileName, pages: number[], content: (index: number) => Buffer): FakeGuest {
    const changed = new Map(this.pages[file]);
    pages.forEach((page, index) => setPage(changed, page, content(index), this.sizes[file]));
    return new FakeGuest(this.sizes, { ...this.pages, [file]: changed });
  }

  resize(file: FileName, sizeBytes: number): FakeGuest {
    const kept = new Map<number, Buffer>();
    for (const [page, data] of this.pages[file]) setPage(kept, page, data, sizeBytes);
    return new FakeGuest({ ...this.sizes, [file]: sizeBytes }, { ...this.pages, [file]: kept });
  }

  diskOnly(): FakeGuest {
    return this.resize("state", 0).resize("memory", 0);
  }

  changesFrom(parent = new FakeGuest()): Changes {
    const change = (file: FileName): FileChange => {
      const sizeBytes = this.sizes[file];
      const [now, before] = [this.pages[file], parent.resize(file, sizeBytes).pages[file]];
      const runs = [...new Set([...now.keys(), ...before.keys()])]
        .filter((page) => !(now.get(page) ?? zeros).equals(before.get(page) ?? zeros))
        .sort((a, b) => a - b)
        .map((page) => {
          return { offset: page * pageBytes, data: (now.get(page) ?? zeros).subarray(0, sizeBytes - page * pageBytes) };
        });
      return { sizeBytes, runs };
    };
    return { state: change("state"), memory: change("memory"), disk: change("disk") };
  }

  /** Equal for two guests only if their files are, and short enough to show in a failure. */
  get summary(): string[] {
    return allFiles.map((file) => {
      const hash = createHash("sha256");
      for (const [page, data] of [...this.pages[file]].sort(([a], [b]) => a - b)) hash.update(`${page} `).update(data);
      return `${file}: ${this.sizes[file]} bytes, ${this.pages[file].size} pages, ${hash.digest("hex")}`;
    });
  }
}

function setPage(pages: Map<number, Buffer>, page: number, data: Buffer, sizeBytes: number): void {
  const cut = data.subarray(0, Math.max(0, sizeBytes - page * pageBytes));
  const whole = cut.length === pageBytes ? cut : Buffer.concat([cut], pageBytes);
  if (whole.equals(zeros)) pages.delete(page);
  else pages.set(page, whole);
}

export async function restore(repository: Repository, snapshot: Snapshot): Promise<FakeGuest> {
  const guest = new FakeGuest({ state: 0, memory: 0, disk: 0, ...snapshot.fileBytes });
  for await (const { file, offset, data } of repository.read(snapshot, allFiles, signal)) {
    if (offset + data.length > guest.sizes[file]) throw new Error(`A run passes the end of ${file}.`);
    for (let start = 0; start < data.length; start += pageBytes) {
      guest.pages[file].set((offset + start) / pageBytes, Buffer.concat([data.subarray(start)], pageBytes));
    }
  }
  return guest;
}

export const range = (count: number, first = 0, step = 1) =>
  Array.from({ length: count }, (_, at) => first + at * step);
