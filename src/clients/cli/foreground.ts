import { randomUUID } from "node:crypto";
import { isatty } from "node:tty";
import { hasCode } from "../../resources/errors.ts";
import type { Exit, Signal } from "../../resources/process.ts";
import type { Processes } from "../sdk/processes.ts";
import { exitCodes } from "./exit-codes.ts";
import { unlessAborted } from "./interruption.ts";
import type { ProcessOptions } from "./options.ts";
import { warn, write } from "./output.ts";

const graceMs = 2000;
const killWaitMs = 5000;

export interface ForegroundCommand extends ProcessOptions {
  id: string;
  command: string[];
  env?: Record<string, string> | undefined;
}

/** Chosen by the caller, so that a process can be ended even if the reply to its start never came. */
export function newProcessId(): string {
  return `cli-${randomUUID()}`;
}

/** Runs a command in a guest as if it were this process's child: same stdin, stdout and stderr. Gives the exit code. */
export async function runInForeground(processes: Processes, request: ForegroundCommand, signal: AbortSignal) {
  const { id, command, env, cwd, user, timeout, interactive = false } = request;
  // Reading a terminal unasked would stop a background job, and would hang a tool that merely probes its stdin.
  const stdin = interactive || !isatty(0);
  await processes.start({ id, command, env, cwd, user, stdin, timeoutSeconds: timeout }, { signal });

  const exit = relayOutput(processes, id, signal);
  const finished = stdin ? Promise.race([exit, relayInput(processes, id, signal).then(() => exit)]) : exit;
  return exitCodeOf(await unlessAborted(finished, signal));
}

async function relayOutput(processes: Processes, id: string, signal: AbortSignal): Promise<Exit> {
  for await (const item of processes.output(id, { fromStart: true, signal })) {
    if (item.type === "exit") return item.exit;
    await write(process[item.type], item.data);
  }
  throw new Error("The output ended with no exit");
}

async function relayInput(processes: Processes, id: string, signal: AbortSignal): Promise<void> {
  try {
    await processes.writeStdin(id, process.stdin, { close: true, signal });
  } catch (error) {
    // A command need not read all that it is offered.
    if (!hasCode(error, "process_exited", "stdin_closed")) throw error;
  }
}

export function exitCodeOf({ exitCode, timedOut, outOfMemory }: Exit): number {
  if (outOfMemory) warn("A process was killed for lack of memory. Give the sandbox more with --memory.");
  if (timedOut) warn("The command ran past its --timeout, and was killed.");
  return timedOut ? exitCodes.timedOut : exitCode;
}

/** Sends `first`, and kills all that the command started if that does not end it soon. It never fails or hangs. */
export async function endProcess(processes: Processes, id: string, first: Signal): Promise<void> {
  try {
    const signal = AbortSignal.timeout(graceMs);
    await processes.signal(id, first, { signal });
    await processes.wait(id, { signal });
  } catch {
    await processes.signal(id, "SIGKILL", { signal: AbortSignal.timeout(killWaitMs) }).catch(() => undefined);
  }
}
