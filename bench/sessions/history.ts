import { open } from "node:fs/promises";
import { join } from "node:path";
import { pageBytes } from "../../src/storage/snapshots/repository.ts";
import { inTurn, percentile, timed, type Row } from "../report.ts";
import { untilQuiet } from "../scale/cpu.ts";
import { memoryMiB, mustRun, withFolder, withServer } from "../server.ts";
import { repositoryOf, signal, writeOut } from "./repository.ts";

const pagesPerSnapshot = 100;

/**
 * Leaves a home with a paused session that has `count` snapshots. A week of real ones would take a week, so each but the
 * first stores some of the guest's pages again as they are: mostly the same few, as an idle guest would change.
 */
async function makeHistory(home: string, count: number): Promise<void> {
  const { uid, run } = await withServer(
    0,
    ({ client }) => client.sessions.create({ name: "work" }).then(() => client.sessions.pause("work")),
    { SPACE_HOME: home },
  );
  const repository = await repositoryOf(home);
  const writer = await repository.openWriter({ tenant: "default", uid }, run);
  const { info, defaults, fileBytes } = writer.parent;
  const offsets = [];
  for await (const { offset } of repository.read(writer.parent, ["memory"], signal)) offsets.push(offset);

  await withFolder(async (folder) => {
    await writeOut(repository, writer.parent, folder);
    const memory = await open(join(folder, "memory"));
    async function* someRuns() {
      const draw = () => offsets[(Math.floor(Math.random() ** 8 * offsets.length) * 7919) % offsets.length];
      for (const offset of [...new Set(Array.from({ length: pagesPerSnapshot }, draw))].sort((a, b) => a - b))
        yield { offset, data: (await memory.read(Buffer.alloc(pageBytes), 0, pageBytes, offset)).buffer };
    }
    for (let made = 1; made < count; made++) {
      const change = (file: string, runs = []) => ({ sizeBytes: fileBytes[file], runs });
      const changes = { state: change("state"), disk: change("disk"), memory: change("memory", someRuns()) };
      await writer.commit({ takenMs: Date.now(), cause: "Rolling", needs: info.needs, defaults, changes }, signal);
    }
    await memory.close();
  });
}

/** Each visit has a new server, so that nothing is cached on the node. */
function visit(home: string) {
  return withServer(
    0,
    async ({ client, pid }) => {
      const restore = await timed(() =>
        client.sessions.resume("work").then(() => mustRun(client.session("work"), ["true"])),
      );
      await untilQuiet();
      const listings = [];
      while (listings.length < 21) listings.push(await timed(() => client.sessions.snapshots("work", { limit: 10 })));
      await client.sessions.pause("work");
      return { restore, listing: percentile(listings, 0.5), memory: memoryMiB(pid, "status", "VmHWM") };
    },
    { SPACE_HOME: home },
  );
}

export function longHistory(): Promise<Row[]> {
  return withFolder(async (folder) => {
    const [long, short] = [join(folder, "long"), join(folder, "short")];
    await makeHistory(short, 10);
    await makeHistory(long, 10_080);
    const [samples, baseline] = await inTurn(
      () => visit(long),
      () => visit(short),
      7,
    );
    const row = (name: string, field: string, unit: Row["unit"]): Row => ({
      name: `${name}, with 10,080 snapshots`,
      unit,
      samples: samples.map((each) => each[field]),
      baseline: { name: "with 10", samples: baseline.map((each) => each[field]) },
      limit: 1.2,
    });
    return [
      row("Resume from an empty cache, plus `true`", "restore", "ms"),
      row("Listing the newest ten", "listing", "ms"),
      row("The server's peak memory", "memory", "MiB"),
    ];
  });
}
