import { readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import type { Extent } from "../engine.ts";

const pageBytes = 4096;
const entryBytes = 8;

// The top bits of an entry of /proc/PID/pagemap.
const present = 0x80;
const swapped = 0x40;
const fileBacked = 0x20;

/**
 * The pages that a stopped, restored QEMU has written since its restore, and where to read them. In a private mapping,
 * those are the pages that are no longer the file's.
 */
export async function findChangedPages(jailPid: number, sizeBytes: number) {
  const pid = innermostChild(jailPid);
  const address = /^([0-9a-f]+)-.*\/snapshot-memory$/m.exec(readFileSync(`/proc/${pid}/maps`, "utf8"))?.[1];
  if (address === undefined) throw new Error("QEMU has not mapped the snapshot's memory.");
  const base = parseInt(address, 16);

  const entries = Buffer.alloc((sizeBytes / pageBytes) * entryBytes);
  const pagemap = await open(`/proc/${pid}/pagemap`);
  const { bytesRead } = await pagemap
    .read(entries, 0, entries.length, (base / pageBytes) * entryBytes)
    .finally(() => pagemap.close());
  if (bytesRead < entries.length) throw new Error("QEMU's page map is incomplete.");

  const changed: Extent[] = [];
  for (let offset = 0; offset < sizeBytes; offset += pageBytes) {
    const flags = entries.readUInt8((offset / pageBytes) * entryBytes + 7);
    if (!(flags & (present | swapped)) || flags & fileBacked) continue;
    const last = changed.at(-1);
    if (last && last.offset + last.length === offset) last.length += pageBytes;
    else changed.push({ offset, length: pageBytes });
  }
  return { source: { path: `/proc/${pid}/mem`, base }, changed };
}

/** A jail is a chain of processes that ends in the VMM. */
function innermostChild(pid: number): number {
  const child = parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10);
  return Number.isNaN(child) ? pid : innermostChild(child);
}
