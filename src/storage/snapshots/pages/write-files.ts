import { SpaceError } from "../../../resources/errors.ts";
import { fileNames, type Files, type StoredFile } from "../format/entry.ts";
import { asCorruption, Corruption } from "../format/envelope.ts";
import { pageBytes, type Changes, type FileChange, type PageRun } from "../repository.ts";
import { planFold, type Fold, type Move } from "./fold.ts";
import { MapEditor } from "./map-editor.ts";
import type { PackReader } from "./pack-reader.ts";
import { childSpan, rootLevel } from "./page-map.ts";
import { readPages } from "./read-pages.ts";
import type { PageSource, Upload } from "./upload.ts";

const zeros = Buffer.alloc(pageBytes);
const largestFileBytes = (childSpan(rootLevel + 1) - 1) * pageBytes;

interface Writing {
  reader: PackReader;
  upload: Upload;
  folds: boolean;
  signal: AbortSignal;
}

/** Stores how the files differ from `parent`. They are durable once it settles, and leave nothing if it fails. */
export async function writeFiles(writing: Writing, parent: Files, changes: Changes): Promise<Files> {
  const files: Files = {};
  try {
    for (const name of fileNames) {
      files[name] = await writeFile(writing, parent[name] ?? { sizeBytes: 0, surveyFrom: 0 }, changes[name]);
      writing.upload.endFile();
    }
    await writing.upload.finish();
    writing.signal.throwIfAborted();
    return files;
  } catch (error) {
    await writing.upload.discard();
    throw error;
  }
}

async function writeFile(writing: Writing, parent: StoredFile, { sizeBytes, runs }: FileChange): Promise<StoredFile> {
  const { reader, upload, signal } = writing;
  if (!Number.isInteger(sizeBytes) || sizeBytes < 0 || sizeBytes > largestFileBytes) {
    throw new SpaceError("snapshot_failed", `A file of ${sizeBytes} bytes cannot be stored.`);
  }
  const editor = new MapEditor(reader, upload, parent.root);
  const { moves, surveyFrom } = await foldOf(writing, parent);
  const pending = moves.reverse();
  let nextPage = 0;

  const store = async (page: number, data: Buffer, source: PageSource = "changed") => {
    const kept = data.subarray(0, sizeBytes - page * pageBytes);
    await editor.set(page, kept.equals(zeros.subarray(0, kept.length)) ? undefined : upload.addPage(kept, source));
    await upload.room();
    nextPage = page + 1;
  };
  // A move of a page that has changed is dropped, and the change rewrites the nodes above that page anyway.
  const moveBefore = async (page: number) => {
    for (let move: Move | undefined; (move = pending.at(-1)) && move.page < page; pending.pop()) {
      if (move.page < nextPage) continue;
      await ("data" in move ? store(move.page, move.data, "folded") : editor.rewrite(move.page, move.level));
    }
  };

  for await (const run of runs) {
    signal.throwIfAborted();
    checkRun(run, nextPage, sizeBytes);
    for (let start = 0; start < run.data.length; start += pageBytes) {
      const page = (run.offset + start) / pageBytes;
      await moveBefore(page);
      await store(page, run.data.subarray(start, start + pageBytes));
    }
  }
  const pages = Math.ceil(sizeBytes / pageBytes);
  await moveBefore(pages);
  if (sizeBytes < parent.sizeBytes) {
    // What is cut from the last page must not come back if the file grows again.
    const ref = sizeBytes % pageBytes > 0 && nextPage < pages ? await editor.get(pages - 1) : undefined;
    for await (const { data } of readPages(reader, ref ? [{ page: pages - 1, ref }] : [])) await store(pages - 1, data);
    await editor.truncate(pages);
  }
  return { sizeBytes, root: editor.finish(), surveyFrom };
}

/** Damage in an old pack does not stop a commit, which may well replace the damaged pages. */
async function foldOf({ reader, upload, folds }: Writing, parent: StoredFile): Promise<Fold> {
  const fold = folds ? await planFold(reader, parent, upload.target).catch(asCorruption) : undefined;
  return !fold || fold instanceof Corruption ? { moves: [], surveyFrom: parent.surveyFrom } : fold;
}

function checkRun({ offset, data }: PageRun, nextPage: number, sizeBytes: number): void {
  const end = offset + data.length;
  const whole = offset % pageBytes === 0 && (end % pageBytes === 0 || end === sizeBytes);
  if (whole && offset >= nextPage * pageBytes && end <= sizeBytes) return;
  throw new SpaceError(
    "snapshot_failed",
    `Bytes ${offset} to ${end} are not whole pages, in rising order, of a file of ${sizeBytes} bytes.`,
  );
}
