import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { run } from "../../src/node/host/run.ts";
import { MiB } from "../../test/support/scale.ts";
import { bytesUnder } from "../../test/support/stored-bytes.ts";
import { timed, type Row } from "../report.ts";
import { mustRun, withFolder, withServer } from "../server.ts";
import { repositoryOf, writeOut } from "./repository.ts";

/** Some packages of Python's own library stand for a project. */
const checkOut = `
  mkdir project; cd project; git init -q; git config user.name bench; git config user.email bench@example.com
  for package in json email logging; do cp -r /usr/lib/python3.*/$package own_$package; done
  git add -A; git commit -qm start`;

const editAndTest = (round: number) => `
  set -e; cd project
  for file in own_json/decoder.py own_email/utils.py own_logging/config.py; do echo "ROUND = ${round}" >> $file; done
  cat > test_${round}.py <<END
import unittest, own_json
class Round(unittest.TestCase):
    def test_round_trip(self):
        value = {str(n): [n] * ${round} for n in range(2000)}
        self.assertEqual(own_json.loads(own_json.dumps(value)), value)
END
  python3 -m unittest -q; git add -A; git commit -qm "round ${round}"`;

async function measure(folder: string, store: () => Promise<unknown>) {
  const before = await bytesUnder(folder);
  const ms = await timed(store);
  return { ms, MiB: ((await bytesUnder(folder)) - before) / MiB };
}

/** Round 0 is counted for neither, since both must store the whole guest once. */
export function againstRestic(): Promise<Row[]> {
  return withFolder((folder) =>
    withServer(0, async ({ client, home }) => {
      const [files, backups, password] = ["files", "backups", "password"].map((name) => join(folder, name));
      const restic = (...args: string[]) =>
        run("restic", ["--repo", backups, "--password-file", password, "--cache-dir", join(folder, "cache"), ...args]);
      await Promise.all([mkdir(files), writeFile(password, "bench")]);
      await restic("init");
      const repository = await repositoryOf(home);
      const { name, uid } = await client.sessions.create({ snapshots: { intervalSeconds: 0 } });

      const [own, baseline] = [[], []];
      for (let round = 0; round <= 10; round++) {
        await mustRun(client.session(name), round === 0 ? checkOut : editAndTest(round));
        own.push(await measure(join(home, "blobs"), () => client.sessions.snapshot(name)));
        await writeOut(repository, await repository.newest({ tenant: "default", uid }), files);
        baseline.push(await measure(backups, () => restic("backup", files)));
      }

      const row = (name: string, unit: "ms" | "MiB", limit: number): Row => {
        const sum = (rounds) => [rounds.slice(1).reduce((total, round) => total + round[unit], 0)];
        return { name, unit, samples: sum(own), baseline: { name: "restic", samples: sum(baseline) }, limit };
      };
      return [row("Ten snapshots of a working guest: bytes", "MiB", 0.25), row("The same: time", "ms", 0.5)];
    }),
  );
}
