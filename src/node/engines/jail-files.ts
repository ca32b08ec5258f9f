import { chown } from "node:fs/promises";
import { findProgram } from "../host/programs.ts";

/** Host paths by the names that a VMM knows them by. */
export interface JailFiles {
  readOnly: Record<string, string>;
  writable: Record<string, string>;
}

export const jailPackages = { bubblewrap: "bwrap" };

export const bubblewrap = () => findProgram("bwrap") ?? "bwrap";

/** Each file is mounted by itself, so a VMM can change what is in one but can never swap it for a link. */
export function bindMounts({ readOnly, writable }: JailFiles, directory: string): string[] {
  return [
    ...Object.entries(readOnly).flatMap(([name, path]) => ["--ro-bind", path, `${directory}/${name}`]),
    ...Object.entries(writable).flatMap(([name, path]) => ["--bind", path, `${directory}/${name}`]),
  ];
}

export async function handOver({ writable }: JailFiles, uid: number | undefined): Promise<void> {
  if (uid !== undefined) await Promise.all(Object.values(writable).map((path) => chown(path, uid, uid)));
}
