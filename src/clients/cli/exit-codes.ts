import { constants } from "node:os";

export const exitCodes = {
  success: 0,
  problemFound: 1,
  /** As timeout(1) has it. */
  timedOut: 124,
  /** Apart from the codes that commands commonly give, as in env(1) and `docker run`. */
  platformFailure: 125,
} as const;

/** What a shell reports for a process that a signal ended. */
export function exitCodeFor(signal: keyof typeof constants.signals): number {
  return 128 + constants.signals[signal];
}
