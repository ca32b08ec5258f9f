import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { bundles } from "./bundles.js";

/** `id` names what was built, so that a CLI can tell a server of another build. `sources` names what it came from. */
const manifest = "dist/build.json";
const chunkLifeMs = 24 * 60 * 60 * 1000;

function digest(parts) {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(part).update("\0");
  return hash.digest("hex").slice(0, 16);
}

function filesUnder(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

/** Reads no file's contents, to stay cheap. */
function describeSources(root) {
  const files = ["src", "scripts/checkout"].flatMap((folder) => filesUnder(join(root, folder)));
  return digest(
    [...files, join(root, "package-lock.json")].map((file) => {
      const stats = statSync(file, { throwIfNoEntry: false });
      return `${file.slice(root.length)} ${stats?.size} ${stats?.mtimeMs}`;
    }),
  );
}

export function isBuilt(root) {
  try {
    const { sources, files } = JSON.parse(readFileSync(join(root, manifest), "utf8"));
    return sources === describeSources(root) && files.every((file) => existsSync(join(root, file)));
  } catch {
    return false;
  }
}

function replaceFile(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.new`, contents);
  renameSync(`${path}.new`, path);
}

/** A running process may yet import a chunk of its own build, so old chunks stay a while, but are never packed. */
function retireChunks(root, current) {
  mkdirSync(join(root, "dist/chunks"), { recursive: true });
  const old = filesUnder(join(root, "dist/chunks")).filter((path) => !current.includes(path));
  for (const path of old) if (Date.now() - statSync(path).mtimeMs > chunkLifeMs) rmSync(path);
  replaceFile(join(root, "dist/.npmignore"), old.map((path) => path.slice(join(root, "dist").length)).join("\n"));
}

export async function build(root) {
  const sources = describeSources(root);
  const esbuild = await import("esbuild");
  const results = await Promise.all(
    bundles.map((options) => esbuild.build({ ...options, absWorkingDir: root, write: false, logLevel: "silent" })),
  );
  const outputs = results.flatMap(({ outputFiles }) => outputFiles);
  const paths = outputs.map(({ path }) => path);

  // Chunks go first and the manifest last, so that nothing ever names a file that is not there yet.
  const isChunk = ({ path }) => dirname(path) === join(root, "dist/chunks");
  for (const { path, contents } of outputs.toSorted((a, b) => isChunk(b) - isChunk(a))) replaceFile(path, contents);
  retireChunks(root, paths);

  const nativeSources = filesUnder(join(root, "src")).filter((file) => /\.[ch]$/.test(file));
  const id = digest([...outputs.map(({ contents }) => contents), ...nativeSources.map((file) => readFileSync(file))]);
  const files = paths.map((path) => path.slice(root.length));
  replaceFile(join(root, manifest), JSON.stringify({ id, sources, files }, null, 2));
}
