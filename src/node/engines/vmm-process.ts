import { spawn, type ChildProcess } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { errnoOf } from "../../resources/errors.ts";

const keptConsoleBytes = 4096;

/** A guest that floods its console is read this slowly, which holds up that guest and not the node. */
const consolePauseMs = 20;

/** A jailed VMM, with whatever its jail started around it. */
export class VmmProcess {
  private readonly child: ChildProcess;
  private readonly exit = new AbortController();
  private readonly closed: Promise<void>;
  private tail = Buffer.alloc(0);

  /** `inherited` descriptors arrive as 3 and up. */
  constructor(program: string, args: string[], inherited: number[] = []) {
    // In a session of its own it has no terminal to meddle with, and one signal reaches all of it.
    this.child = spawn(program, args, { detached: true, env: {}, stdio: ["ignore", "pipe", "pipe", ...inherited] });
    for (const output of [this.child.stdout, this.child.stderr]) {
      output?.on("data", (chunk: Buffer) => {
        this.tail = Buffer.concat([this.tail, chunk]).subarray(-keptConsoleBytes);
        output.pause();
        setTimeout(() => output.resume(), consolePauseMs);
      });
    }
    this.child.on("error", (error) => this.exit.abort(error));
    this.child.on("exit", () => this.killGroup());
    this.closed = new Promise((resolve) => {
      this.child.on("close", (code, signal) => {
        this.exit.abort(
          new Error(signal ? `The VMM was killed by ${signal}.` : `The VMM exited with status ${code ?? 0}.`),
        );
        resolve();
      });
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  get exited(): AbortSignal {
    return this.exit.signal;
  }

  /** As plain text: it ends up on people's terminals. */
  consoleTail(): string {
    return stripVTControlCharacters(this.tail.toString())
      .replace(/[^\P{Cc}\n\t]/gu, "")
      .trim();
  }

  /** Settles when it has gone. */
  kill(): Promise<void> {
    if (this.child.exitCode === null && this.child.signalCode === null) this.killGroup();
    return this.closed;
  }

  private killGroup(): void {
    try {
      if (this.child.pid !== undefined) process.kill(-this.child.pid, "SIGKILL");
    } catch (error) {
      if (errnoOf(error) !== "ESRCH") throw error;
    }
  }
}

export function withConsole(message: string, consoleTail: string): string {
  return consoleTail ? `${message} Its console log ends:\n${consoleTail}` : message;
}
