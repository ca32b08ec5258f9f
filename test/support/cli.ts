import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { launcher, testEnvironment, type TestServer } from "./server.ts";

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
  stdoutBytes: Buffer;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  /** What it has printed so far. */
  stdout(): string;
  stderr(): string;
  done: Promise<Outcome>;
}

/** Collects a child's output. Its stdin is left open. */
export function observe(child: ChildProcessWithoutNullStreams): Running {
  const out: Buffer[] = [];
  const err: Buffer[] = [];
  child.stdout.on("data", (chunk: Buffer) => out.push(chunk));
  child.stderr.on("data", (chunk: Buffer) => err.push(chunk));
  // A child need not read all of its input.
  child.stdin.on("error", () => undefined);
  const stdout = () => Buffer.concat(out).toString();
  const stderr = () => Buffer.concat(err).toString();
  const done = once(child, "close").then(() => ({
    code: child.exitCode,
    stdout: stdout(),
    stderr: stderr(),
    stdoutBytes: Buffer.concat(out),
  }));
  return { child, stdout, stderr, done };
}

/** The real `bin/space`, with `settings` in its environment. */
export function cliWith(settings: NodeJS.ProcessEnv) {
  const env = testEnvironment(settings);
  const start = (...args: string[]) => observe(spawn(process.execPath, [launcher, ...args], { env }));
  const feed = (input: string | Buffer, ...args: string[]) => {
    const { child, done } = start(...args);
    child.stdin.end(input);
    return done;
  };
  return { env, start, feed, run: (...args: string[]) => feed("", ...args) };
}
export type Cli = ReturnType<typeof cliWith>;

export function cliOf({ url, apiKey, home }: TestServer): Cli {
  return cliWith({ SPACE_URL: url, SPACE_API_KEY: apiKey, SPACE_HOME: home });
}
