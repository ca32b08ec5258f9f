import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { launcher, testEnvironment } from "../test/support/server.ts";
import { timed, type Row } from "./report.ts";

/** The slowest way to run the README's command once the machine is set up: it must start the server too. */
export async function cliRun(): Promise<Row> {
  const home = await mkdtemp(join(tmpdir(), "space-bench-"));
  const env = testEnvironment({ SPACE_HOME: home });
  const space = (...args: string[]) => promisify(execFile)(launcher, args, { env });
  const samples = [];
  for (let round = 0; round < 6; round++) {
    samples.push(
      await timed(() => space("run", "--", "python3", "-c", "import platform; print(6 * 7, platform.release())")),
    );
    await space("stop");
  }
  await rm(home, { recursive: true });
  return { name: "`space run` of Python, with no server running", unit: "ms", samples: samples.slice(1), limit: 4000 };
}
