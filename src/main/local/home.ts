import { chmod, mkdir, readFile, rename, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf, SpaceError, toError } from "../../resources/errors.ts";

/** Rises when a release changes what a home holds in a way that older ones would misread. */
const layoutVersion = "1";

export function homeFiles(home: string) {
  return {
    layout: join(home, "layout-version"),
    store: join(home, "resources.db"),
    apiKey: join(home, "api-key"),
    blobs: join(home, "blobs"),
    encryptionKey: join(home, "encryption-key"),
    log: join(home, "server.log"),
    /** Held by the server for as long as it runs. */
    serverLock: join(home, "server.lock"),
    /** Held by the one command that is starting the server. */
    startLock: join(home, "start.lock"),
  };
}

/** Makes the home if need be, and leaves it open to its owner alone. */
export async function prepareHome(home: string): Promise<void> {
  try {
    await mkdir(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw unusable(home, `cannot be made (${toError(error).message})`);
  }
  await assertOwnHome(home);
  await chmod(home, 0o700);
  const found = await readOrCreate(homeFiles(home).layout, () => layoutVersion);
  if (found !== layoutVersion) throw unusable(home, `has layout ${found}, which needs a newer release of SPACE`);
}

/** Whoever owns the home can put any socket, key or state in it. */
export async function assertOwnHome(home: string): Promise<void> {
  if ((await stat(home)).uid !== process.geteuid?.()) throw unusable(home, "belongs to another user");
}

/** The line in a private file, which is first written whole if it is missing or empty. */
export async function readOrCreate(path: string, create: () => string): Promise<string> {
  const found = await readFile(path, "utf8").catch((error: unknown) => {
    if (errnoOf(error) === "ENOENT") return "";
    throw error;
  });
  if (found.trim()) return found.trim();
  const line = create();
  const draft = `${path}.${process.pid}`;
  await writeFile(draft, `${line}\n`, { mode: 0o600 });
  await rename(draft, path);
  return line;
}

function unusable(home: string, why: string): SpaceError {
  return new SpaceError("setup_failed", `The state folder ${home} ${why}. Set SPACE_HOME to another.`);
}
