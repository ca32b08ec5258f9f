const secondsIn = { d: 86400, h: 3600, m: 60, s: 1 };

/** Seconds from text such as `90`, `1.5s`, `10m`, `2h` or `1d`. */
export function parseDuration(text: string): number | undefined {
  const [, amount, unit] = /^(\d+(?:\.\d+)?)([dhms]?)$/.exec(text) ?? [];
  if (amount === undefined) return undefined;
  return Number(amount) * (Object.entries(secondsIn).find(([name]) => name === unit)?.[1] ?? 1);
}

/** In the largest unit of which there are at least two, rounded down by default. */
export function formatDuration(seconds: number, round = Math.floor): string {
  const [unit, size] = Object.entries(secondsIn).find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.max(round(seconds / size), 0)}${unit}`;
}
