import type { OutputEvent } from "../../protocol/guest.ts";
import type { Clock } from "../../resources/clock.ts";
import { SpaceError } from "../../resources/errors.ts";
import type { Exit, OutputPosition } from "../../resources/process.ts";
import { Wakeup } from "../wakeup.ts";

interface Piece {
  stream: keyof OutputPosition;
  data: Buffer;
  start: OutputPosition;
  /** The weight of all pieces before this one. */
  weightBefore: number;
}

/** What a piece costs beyond its bytes, so that a million one-byte writes count for what they take. */
const pieceOverheadBytes = 256;

/** How long unread output is protected for a reader that has yet to come, or to come back. */
export const readerGraceMs = 10_000;

/**
 * The recent output of one process, which any number of readers can follow from any position still held.
 *
 * The fastest reader sets the pace: the process waits for it as it would for a pipe, and never for a slower one, which
 * fails once its next byte has been dropped. With no reader the process waits only for the grace period.
 */
export class OutputLog {
  end: OutputPosition = { stdout: 0, stderr: 0 };
  private readonly pieces: Piece[] = [];
  private dropped = 0;
  private weight = 0;
  /** The weight of all that the fastest reader has taken. */
  private weightRead = 0;
  private readers = 0;
  private cancelGrace: (() => void) | undefined;
  private exit: Exit | undefined;
  private readonly changed = new Wakeup();

  constructor(
    /** Asked anew each time, since the processes of a guest share one budget. */
    private readonly capacityBytes: () => number,
    private readonly clock: Clock,
    private readonly onRoom: () => void,
  ) {
    this.beginGrace();
  }

  get heldBytes(): number {
    return this.weight - (this.pieces[0]?.weightBefore ?? this.weight);
  }

  /** Returns whether there is room for more. If not, `onRoom` says when. */
  append(stream: Piece["stream"], data: Buffer): boolean {
    this.pieces.push({ stream, data, start: this.end, weightBefore: this.weight });
    this.end = { ...this.end, [stream]: this.end[stream] + data.length };
    this.weight += data.length + pieceOverheadBytes;
    this.drop(this.capacityBytes(), this.isAwaited());
    this.changed.notify();
    return this.hasRoom();
  }

  close(exit: Exit): void {
    this.exit = exit;
    this.changed.notify();
  }

  /** Makes room for other logs, by dropping the oldest output down to `keptBytes`. Only a present reader is spared. */
  trim(keptBytes: number): void {
    this.drop(keptBytes, this.readers > 0);
  }

  /** The position that has `tailBytes` after it, or the oldest one still held. */
  positionBeforeEnd(tailBytes: number): OutputPosition {
    const wanted = total(this.end) - tailBytes;
    const piece = this.pieces.find(({ start, data }) => total(start) + data.length > wanted);
    if (!piece) return this.end;
    const { stream, start } = piece;
    return { ...start, [stream]: start[stream] + Math.max(wanted - total(start), 0) };
  }

  /** Throws at once if `from` is not held. */
  read(from: OutputPosition, signal: AbortSignal): AsyncIterable<OutputEvent> {
    if (from.stdout > this.end.stdout || from.stderr > this.end.stderr) {
      throw new SpaceError("invalid_cursor", "The cursor lies beyond this process's output. Is it another's?");
    }
    this.assertHeld(from);
    return this.follow({ ...from }, signal);
  }

  private async *follow(position: OutputPosition, signal: AbortSignal): AsyncGenerator<OutputEvent> {
    this.readers++;
    try {
      for (let index = 0; ;) {
        this.assertHeld(position);
        index = Math.max(index, this.dropped);
        const piece = this.pieces[index - this.dropped];
        if (piece) {
          index++;
          const data = piece.data.subarray(position[piece.stream] - piece.start[piece.stream]);
          position[piece.stream] += data.length;
          this.weightRead = Math.max(this.weightRead, weightThrough(piece));
          if (this.hasRoom()) this.onRoom();
          if (data.length > 0) yield { type: piece.stream, data };
        } else if (this.exit) {
          yield { type: "exit", ...this.exit };
          return;
        } else {
          await this.changed.wait(signal);
        }
      }
    } finally {
      if (--this.readers === 0 && !this.exit) this.beginGrace();
    }
  }

  private drop(keptBytes: number, spareUnread: boolean): void {
    const firstKept = Math.min(this.weight - keptBytes, spareUnread ? this.weightRead : Infinity);
    const count = this.pieces.findIndex((piece) => weightThrough(piece) > firstKept);
    this.dropped += this.pieces.splice(0, count < 0 ? this.pieces.length : count).length;
  }

  private assertHeld({ stdout, stderr }: OutputPosition): void {
    const oldest = this.pieces[0]?.start ?? this.end;
    if (stdout >= oldest.stdout && stderr >= oldest.stderr) return;
    throw new SpaceError("cursor_expired", "That output has been dropped. Read without a cursor to get what is left.");
  }

  /** Once reading has begun, most of the log is kept behind the reader: what it took may have been lost on its way. */
  private hasRoom(): boolean {
    const share = this.weightRead > 0 ? 1 / 8 : 1;
    return !this.isAwaited() || this.weight - this.weightRead < this.capacityBytes() * share;
  }

  private isAwaited(): boolean {
    return this.readers > 0 || this.cancelGrace !== undefined;
  }

  private beginGrace(): void {
    this.cancelGrace?.();
    this.cancelGrace = this.clock.after(readerGraceMs, () => {
      this.cancelGrace = undefined;
      if (this.hasRoom()) this.onRoom();
    });
  }
}

function weightThrough({ weightBefore, data }: Piece): number {
  return weightBefore + data.length + pieceOverheadBytes;
}

function total({ stdout, stderr }: OutputPosition): number {
  return stdout + stderr;
}
