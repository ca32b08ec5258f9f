import type { TerminalSize } from "../../resources/process.ts";
import type { Processes } from "../sdk/processes.ts";
import type { Terminal } from "../sdk/terminal.ts";
import type { ForegroundCommand } from "./foreground.ts";
import { unlessAborted } from "./interruption.ts";
import { write } from "./output.ts";

/** Runs a command on a guest's terminal, joined to this one. Gives the exit code. */
export async function runOnTerminal(processes: Processes, request: ForegroundCommand, signal: AbortSignal) {
  const { id, command, cwd, user } = request;
  // The user's own TERM may be one that the guest has no description of.
  const env = { TERM: "xterm-256color", ...request.env };
  await processes.start({ id, command, cwd, user, env, stdin: true, pty: windowSize() }, { signal });
  const terminal = await unlessAborted(processes.terminal(id), signal);
  const resize = () => terminal.resize(windowSize());
  process.stdout.on("resize", resize);
  process.stdin.setRawMode(true);
  try {
    const exitCode = showOutput(terminal);
    return await unlessAborted(Promise.race([exitCode, sendKeys(terminal).then(() => exitCode)]), signal);
  } finally {
    process.stdout.off("resize", resize);
    terminal.close();
    process.stdin.setRawMode(false);
  }
}

/** A terminal that nobody has sized says 0. */
function windowSize(): TerminalSize {
  return { cols: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

async function showOutput(terminal: Terminal): Promise<number> {
  for await (const item of terminal.output) {
    if (item.type === "exit") return item.exit.exitCode;
    await write(process.stdout, item.data);
  }
  throw new Error("The output ended with no exit");
}

async function sendKeys(terminal: Terminal): Promise<void> {
  const typed: AsyncIterable<Buffer> = process.stdin;
  for await (const keys of typed) await terminal.type(keys);
}
