import { z } from "zod";

/** Text that can be handed to `execve`, which ends a string at its first NUL. */
// eslint-disable-next-line no-control-regex -- NUL is the very character to refuse.
export const ArgumentText = z.string().regex(/^[^\x00]*$/, "Remove the NUL character");

/** Linux refuses an argument or a variable of 128 KiB or more. */
const longestArgument = 128 * 1024 - 1;

export const Argv = z.array(ArgumentText.max(longestArgument)).min(1).max(4096);

export const Env = z.record(
  z
    .string()
    .max(255)
    .regex(/^[A-Za-z_][A-Za-z0-9_.-]*$/, "Start a variable's name with a letter, and use letters, digits, _ . and -"),
  ArgumentText.max(longestArgument - 256),
);
export type Env = z.infer<typeof Env>;

export const UserName = z
  .string()
  .max(65)
  .regex(/^[\w.$-]+(:[\w.$-]+)?$/, "Use a user's name or number, optionally followed by :group");

export const ShellCommand = ArgumentText.min(1).max(longestArgument);
