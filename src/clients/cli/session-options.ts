import { Argument, InvalidArgumentError, Option, type Command } from "commander";
import type { SessionBody } from "../../resources/rest-sessions.ts";
import { parseDuration } from "./duration.ts";
import { parseWholeSeconds } from "./options.ts";

export interface SessionOptions {
  session?: boolean;
  idle?: number;
  snapshotInterval?: number;
  retention?: number;
  onExpiry?: SessionBody["onExpiry"];
}

export function withSessionOptions(command: Command): Command {
  const duration = (flags: string, description: string) => new Option(flags, description).argParser(parseWholeSeconds);
  const options = [
    duration("--idle <duration>", "a session sleeps after this long with no call; 0 is never (default: 15m)"),
    duration("--snapshot-interval <duration>", "between a session's rolling snapshots; 0 is none (default: 1m)"),
    duration("--retention <duration>", "how long its snapshots without a label are kept (default: 7d)"),
    new Option("--on-expiry <action>", "what its --ttl does (default: Pause)").choices(["Pause", "Delete"]),
  ];
  command.option("--session", "create a session, which can be paused, forked and rewound");
  for (const option of options) command.addOption(option.implies({ session: true }));
  return command;
}

export function sessionFieldsFrom({ idle, snapshotInterval, retention, onExpiry }: SessionOptions): SessionBody {
  return { idleSeconds: idle, onExpiry, snapshots: { intervalSeconds: snapshotInterval, retentionSeconds: retention } };
}

/** For commands that take only sessions. `session/NAME` means the same to them as to those that take sandboxes too. */
export function sessionArgument(syntax = "<name>", description?: string): Argument {
  return new Argument(syntax, description).argParser((text) => text.replace(/^session\//, ""));
}

export function withPointOptions(command: Command): Command {
  return command
    .option("--at <time>", "the newest snapshot at or before a time, or an age such as 10m", (text) => parseTime(text))
    .option("--disk-only", "boot afresh on the snapshot's disk, without its memory and processes");
}

/** RFC 3339, from an age or a time. A time with no offset is local. */
export function parseTime(text: string, nowMs = Date.now()): string {
  const ageSeconds = /[a-z]$/.test(text) ? parseDuration(text) : undefined;
  const time = new Date(ageSeconds === undefined ? parseDateTime(text) : nowMs - ageSeconds * 1000);
  if (time.getTime() >= 0) return time.toISOString();
  throw new InvalidArgumentError("Give an age such as 10m or 2d, or a time such as 2026-01-05T10:00:00Z.");
}

function parseDateTime(text: string): number {
  const [, day] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d/.exec(text) ?? [];
  // `Date` takes 30 February for a day in March.
  const isRealDay = day !== undefined && new Date(day).getUTCDate() === Number(day.slice(-2));
  return isRealDay ? Date.parse(text.replace(" ", "T")) : NaN;
}
