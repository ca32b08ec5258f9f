import { z } from "zod";
import { ArgumentText, Argv, Env, ShellCommand, UserName } from "./command.ts";

export const Encoding = z.enum(["utf8", "base64"]);
export type Encoding = z.infer<typeof Encoding>;

export const ProcessId = z.string().regex(/^[\w-]{1,64}$/, "Use up to 64 letters, digits, hyphens and underscores");

/** The process that runs a sandbox's `command`. */
export const mainProcessId = "main";

export const Signal = z.enum([
  "SIGHUP",
  "SIGINT",
  "SIGQUIT",
  "SIGABRT",
  "SIGKILL",
  "SIGUSR1",
  "SIGUSR2",
  "SIGPIPE",
  "SIGALRM",
  "SIGTERM",
  "SIGCONT",
  "SIGSTOP",
  "SIGTSTP",
  "SIGWINCH",
]);
export type Signal = z.infer<typeof Signal>;

export const TerminalSize = z.strictObject({ cols: z.int().min(1).max(65535), rows: z.int().min(1).max(65535) });
export type TerminalSize = z.infer<typeof TerminalSize>;

export const Command = z.strictObject({
  command: z
    .union([ShellCommand, Argv], "Give a string to run in a shell, or an array of a program and its arguments")
    .describe("A string runs in a shell, an array directly."),
  cwd: ArgumentText.min(1).max(4095).optional().describe("A relative one starts at the template's workdir."),
  env: Env.optional(),
  user: UserName.optional(),
  timeoutSeconds: z
    .number()
    .min(0)
    .max(2_000_000)
    .optional()
    .describe("If the command still runs by then, it and all that it started are killed. 0 or absent is no limit."),
});
export type Command = z.infer<typeof Command>;

export const ExecRequest = Command.extend({
  stdin: z.string().optional().describe("Sent to the command, then closed. Without it, stdin is empty."),
  encoding: Encoding.default("utf8").describe("Of `stdin`, `stdout` and `stderr`."),
});
export type ExecRequest = z.infer<typeof ExecRequest>;

export const Exit = z.object({
  exitCode: z.int().min(0).max(255).describe("128 plus the signal's number if a signal ended it."),
  signal: z.string().max(16).nullable(),
  timedOut: z.boolean(),
  outOfMemory: z.boolean().describe("The kernel killed the command, or one of its children, for lack of memory."),
});
export type Exit = z.infer<typeof Exit>;

/** How much of each stream an exec returns: the first half of this and the last half. */
export const execOutputLimitBytes = 1024 * 1024;

export const ExecResult = Exit.extend({
  stdout: z.string(),
  stderr: z.string(),
  truncated: z.boolean().describe("A stream passed 1 MiB, so only its first and last 512 KiB are here."),
  stdoutBytes: z.int().min(0).describe("All that the command wrote, kept or not."),
  stderrBytes: z.int().min(0),
});
export type ExecResult = z.infer<typeof ExecResult>;

export const ProcessRequest = Command.extend({
  id: ProcessId.optional().describe("Starting a known id again returns that process and runs nothing."),
  stdin: z.boolean().default(false).describe("Keep stdin open for writing. Otherwise it is empty."),
  pty: TerminalSize.optional().describe("Run on a terminal of this size. All output is then stdout."),
});
export type ProcessRequest = z.infer<typeof ProcessRequest>;

export const ProcessInfo = z.object({
  id: ProcessId,
  pid: z.int(),
  command: z.string().max(1024).describe("Cut to 1,024 characters."),
  user: z.string().max(256),
  pty: z.boolean(),
  startedAt: z.iso.datetime(),
  exit: Exit.nullable().describe("Null while it runs."),
  stdoutBytes: z.int().min(0),
  stderrBytes: z.int().min(0),
});
export type ProcessInfo = z.infer<typeof ProcessInfo>;

/** A place in a process's output: how many bytes of each stream lie before it. */
export const OutputPosition = z.object({ stdout: z.int().min(0), stderr: z.int().min(0) });
export type OutputPosition = z.infer<typeof OutputPosition>;
