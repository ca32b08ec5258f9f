import { readFileSync } from "node:fs";
import type { Clock } from "../../resources/clock.ts";
import { isAddress, normaliseHost } from "../../resources/host.ts";

const freshMs = 30_000;

/** Looks a normalised name up in a file like /etc/hosts, where Kubernetes puts a pod's `hostAliases`. */
export function openHostsFile(path: string, clock: Clock): (name: string) => string[] | undefined {
  let known = new Map<string, string[]>();
  let readAtMs = -Infinity;
  return (name) => {
    if (clock.now() - readAtMs >= freshMs) {
      known = parseHosts(readOrEmpty(path));
      readAtMs = clock.now();
    }
    return known.get(name);
  };
}

/** Synchronous, since the thread pool may be full of snapshots. */
function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function parseHosts(text: string): Map<string, string[]> {
  const known = new Map<string, string[]>();
  for (const line of text.split("\n")) {
    const [address, ...names] = line.replace(/#.*/, "").trim().split(/\s+/).map(normaliseHost);
    if (address === undefined || !isAddress(address)) continue;
    for (const name of names) if (name !== undefined) known.set(name, [...(known.get(name) ?? []), address]);
  }
  return known;
}
