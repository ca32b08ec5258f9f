import type { Known } from "./catalogue.ts";

/** One session's snapshots, newest first. */
type History = Known[];

const mayGo = ({ header }: Known, position: number) => position > 0 && !header.labelled;

export function expired(history: History, retentionSeconds: number | undefined, nowMs: number): Known[] {
  if (retentionSeconds === undefined) return [];
  return history.filter(mayGo).filter(({ header }) => nowMs - header.createdMs > retentionSeconds * 1000);
}

/** About what an entry takes, so that snapshots with no pack count for something. */
const entryBytes = 2048;

/**
 * The oldest snapshots that may go, of all sessions, up to those that might free `excessBytes`. A snapshot frees what
 * its successor replaced, which only a collection can tell, so this errs towards too few.
 */
export function overQuota(histories: History[], excessBytes: number): Known[] {
  const candidates = histories.flatMap((history) =>
    history.flatMap((known, position) => {
      const packBytes = Math.max(known.header.packBytes, history[position - 1]?.header.packBytes ?? 0);
      return mayGo(known, position) ? [{ known, bytes: packBytes + entryBytes }] : [];
    }),
  );
  candidates.sort((a, b) => a.known.header.createdMs - b.known.header.createdMs || a.known.seq - b.known.seq);
  const chosen: Known[] = [];
  let leftBytes = excessBytes;
  for (const { known, bytes } of candidates) {
    if (leftBytes <= 0) break;
    chosen.push(known);
    leftBytes -= bytes;
  }
  return chosen;
}
