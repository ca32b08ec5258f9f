import type { TestServer } from "../../test/support/server.ts";
import { plantWitness } from "../../test/support/witness.ts";
import { bareRestore, withBareEngine } from "../bare-engine.ts";
import { inTurn, timed, type Row } from "../report.ts";
import { mustRun, withServer } from "../server.ts";

async function timeResume({ client }: TestServer): Promise<number> {
  await client.sessions.pause("work");
  return timed(() => client.sessions.resume("work").then(() => mustRun(client.session("work"), ["true"])));
}

async function timeFork({ client }: TestServer): Promise<number> {
  let name = "";
  const elapsed = await timed(async () => {
    [{ name }] = await client.sessions.fork("work");
    await mustRun(client.session(name), ["true"]);
  });
  await client.sessions.delete(name);
  return elapsed;
}

export function resumeAndFork(): Promise<Row[]> {
  const figures = {
    "Resume on the same node, plus `true`": timeResume,
    "Fork of a running session, plus `true`": timeFork,
  };
  return withBareEngine((timeBareRestore) =>
    withServer(0, async (server) => {
      await server.client.sessions.create({ name: "work" });
      await plantWitness(server.client.session("work"));
      const rows: Row[] = [];
      for (const [name, time] of Object.entries(figures)) {
        const [samples, baseline] = await inTurn(() => time(server), timeBareRestore, 15);
        rows.push({ name, unit: "ms", samples, baseline: { name: bareRestore, samples: baseline }, limit: 1.5 });
      }
      return rows;
    }),
  );
}
