// Where a secret could have been left, searched as each node's root.
import { nodes } from "./cluster.ts";

/** Prints each text that is in the memory of a VMM, which holds all of its guest's. */
const searchVmms = `
import glob, sys
texts, found = [text.encode() for text in sys.argv[1:]], set()
step = 1 << 24
for process in glob.glob("/proc/[0-9]*"):
    try:
        if not open(process + "/comm").read().startswith("qemu-system"): continue
        memory = open(process + "/mem", "rb", buffering=0)
        for area, rights, *_ in map(str.split, open(process + "/maps")):
            start, end = (int(edge, 16) for edge in area.split("-"))
            for at in range(start, end, step) if rights.startswith("rw-") else []:
                memory.seek(at)
                chunk = memory.read(min(step + 4096, end - at))
                found.update(text for text in texts if text in chunk)
    except (FileNotFoundError, ProcessLookupError): pass
print(b"\\n".join(found).decode())
`;

/** Files come and go meanwhile, so grep's own failures are left to the caller's control. */
const searchFiles =
  (...folders: string[]) =>
  (texts: string[]) => [
    ...["sh", "-c", 'grep -rsahoF -D skip "$@" | sort -u', "sh"],
    ...texts.flatMap((text) => ["-e", text]),
    ...folders,
  ];

const places = {
  memory: (texts: string[]) => ["python3", "-c", searchVmms, ...texts],
  disks: searchFiles("/var/lib/space/home/machines"),
  // Those in the bucket are sealed. These are what a node has opened to restore them.
  snapshots: searchFiles("/var/lib/space/home/shelf"),
  logs: searchFiles("/var/log/pods"),
};

/** Which of the texts each kind of place holds, on any node. */
export async function searchCluster(texts: string[]): Promise<Record<string, string[]>> {
  const found: Record<string, string[]> = {};
  for (const [place, command] of Object.entries(places)) {
    const printed = await Promise.all(nodes.map((node) => node.run(...command(texts))));
    found[place] = texts.filter((text) => printed.join("\n").includes(text));
  }
  return found;
}
