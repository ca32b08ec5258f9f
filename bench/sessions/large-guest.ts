import { plantWitness, readWitness } from "../../test/support/witness.ts";
import type { Row } from "../report.ts";
import { memoryMiB, withFolder, withServer } from "../server.ts";

/** The higher peak of two servers: one that stores a guest whose memory is half full, and one that restores it. */
function peakMiB(guestMiB: number): Promise<number> {
  return withFolder(async (home) => {
    const peakOf = (work) =>
      withServer(0, ({ client, pid }) => work(client).then(() => memoryMiB(pid, "status", "VmHWM")), {
        SPACE_HOME: home,
      });
    const storing = await peakOf(async (client) => {
      await client.sessions.create({ name: "work", resources: { memory: `${guestMiB}Mi` } });
      await plantWitness(client.session("work"), guestMiB / 2);
      await client.sessions.pause("work");
    });
    const restoring = await peakOf(async (client) => {
      await client.sessions.resume("work");
      await readWitness(client.session("work"));
      await client.sessions.pause("work");
    });
    return Math.max(storing, restoring);
  });
}

export async function largeGuest(): Promise<Row> {
  const baseline = { name: "with 512 MiB", samples: [await peakMiB(512)] };
  const name = "The server's peak memory in a pause and a resume, with a 4 GiB guest";
  return { name, unit: "MiB", samples: [await peakMiB(4096)], baseline, limit: 1.2 };
}
