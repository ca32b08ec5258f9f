import { spawn } from "node:child_process";
import { SpaceError } from "../../resources/errors.ts";
import { findProgram } from "./programs.ts";

export interface RunOptions {
  cwd?: string;
  input?: Buffer | string;
  /** Gets the last line of each burst of output. */
  onLine?: (line: string) => void;
}

const keptCharacters = 4096;

/** Runs a program of the host to its end and returns its stdout. A failure quotes the end of what it printed. */
export function run(program: string, args: string[], { cwd, input, onLine }: RunOptions = {}): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const child = spawn(findProgram(program) ?? program, args, { cwd });
    const stdout: Buffer[] = [];
    let tail = "";
    const report = (chunk: Buffer) => {
      tail = (tail + chunk.subarray(-keptCharacters).toString()).slice(-keptCharacters);
      onLine?.(
        tail
          .trimEnd()
          .split(/[\r\n]/)
          .at(-1) ?? "",
      );
    };
    child.stdout.on("data", (chunk: Buffer) => stdout.push(chunk)).on("data", report);
    child.stderr.on("data", report);
    // A program that stops reading its input is judged by its exit status.
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", (cause) => {
      reject(
        new SpaceError("setup_failed", `Could not run ${program}: ${cause.message}. See \`space doctor\`.`, { cause }),
      );
    });
    child.on("close", (code, signal) => {
      if (code === 0) resolve(Buffer.concat(stdout));
      else reject(new SpaceError("setup_failed", `${program} ended with ${code ?? signal ?? "?"}:\n${tail.trim()}`));
    });
  });
}
