import { InvalidArgumentError } from "commander";
import { parseDuration } from "./duration.ts";
import type { ListenAddress } from "./host.ts";

// Parsers of the values of options.

export type Pairs = Record<string, string>;

export function collectPair(text: string, earlier: Pairs | undefined): Pairs {
  const equals = text.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...earlier, [text.slice(0, equals)]: text.slice(equals + 1) };
}

export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function parseSeconds(text: string): number {
  const seconds = parseDuration(text);
  if (seconds === undefined) throw new InvalidArgumentError("Give seconds, or a duration such as 30s, 10m or 2h.");
  return seconds;
}

export function parseWholeSeconds(text: string): number {
  return Math.ceil(parseSeconds(text));
}

export function countUpTo(most: number) {
  return (text: string): number => {
    if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number, of 1 or more.");
    if (Number(text) > most) throw new InvalidArgumentError(`Give at most ${most}.`);
    return Number(text);
  };
}

export function parseListenAddress(text: string): ListenAddress {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d+)$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new InvalidArgumentError("Write it as HOST:PORT, such as 127.0.0.1:7070 or [::1]:7070.");
  }
  // Only a host that is spelt out exposes the server.
  return { host: bracketed ?? (plain?.length ? plain : "127.0.0.1"), port: Number(port) };
}
