/**
 * Servers disagree on what `%2f`, `\`, `;` and `//` mean in a path. So a path is read in each of the ways that they do,
 * and it matches a pattern only if every reading does.
 */
const readings: ((path: string) => string)[] = [
  (path) => path,
  (path) => collapse(decode(path)),
  (path) => collapse(decode(path).replace(/;[^/]*/g, "")),
  (path) => collapse(path.replace(/;[^/]*/g, "")),
  // eslint-disable-next-line no-control-regex -- C ends a string at its first NUL.
  (path) => decode(path).replace(/[;?#\x00].*/s, ""),
];

/** Bounds the work of matching. */
const longestPath = 4096;

/** For each reading, the pieces between the stars. */
export type PathPattern = string[][];

export interface RequestPath {
  /** As it was written, less its dot segments. */
  resolved: string;
  readings: string[];
}

export function compilePath(pattern: string): PathPattern {
  // Nothing that a reading decodes is above U+00FF, so no `%2a` turns into a wildcard.
  const star = "\u2217";
  const path = normalise(Buffer.from(pattern).toString("latin1")).replaceAll("*", star);
  return readings.map((read) => read(path).split(star));
}

/** Takes a path as Node gives it, a byte to a character. Undefined if some server could find a way up in it. */
export function readPath(written: string): RequestPath | undefined {
  if (!written.startsWith("/") || written.length > longestPath) return undefined;
  const resolved = removeDotSegments(written);
  const path = normalise(resolved);
  if (mayClimb(decode(path))) return undefined;
  return { resolved, readings: readings.map((read) => read(path)) };
}

export function pathMatches(pattern: PathPattern, path: RequestPath): boolean {
  return pattern.every((pieces, index) => globMatches(pieces, path.readings[index] ?? ""));
}

/** The earliest place for each piece is always as good as any other, so this never backtracks. */
function globMatches(pieces: string[], text: string): boolean {
  const [first = "", last = ""] = [pieces[0], pieces.at(-1)];
  if (pieces.length === 1) return text === first;
  if (!text.startsWith(first) || !text.endsWith(last)) return false;
  let end = first.length;
  for (const piece of pieces.slice(1, -1)) {
    const start = text.indexOf(piece, end);
    if (start < 0) return false;
    end = start + piece.length;
  }
  return end <= text.length - last.length;
}

/** RFC 3986, section 5.2.4. `%2e` is a dot. */
function removeDotSegments(path: string): string {
  const kept: string[] = [];
  const segments = path.split("/").slice(1);
  for (const [index, segment] of segments.entries()) {
    const dots = segment.replace(/%2e/gi, ".");
    if (dots === "..") kept.pop();
    if (dots !== "." && dots !== "..") kept.push(segment);
    else if (index === segments.length - 1) kept.push("");
  }
  return `/${kept.join("/")}`;
}

/** RFC 3986, section 6.2.2, and npm's `/@scope%2fname`, which registries take for `/@scope/name`. */
function normalise(path: string): string {
  return path
    .replace(/[^!-~]/g, (byte) => `%${byte.charCodeAt(0).toString(16).padStart(2, "0")}`)
    .replace(/%[0-9a-f]{2}/gi, (escape) => (/[\w.~-]/.test(byteOf(escape)) ? byteOf(escape) : escape.toUpperCase()))
    .replace(/(\/@[\w.~-]+)%2F/g, "$1/");
}

/** Twice, as a server behind a careless proxy does. */
function decode(path: string): string {
  const once = (text: string) => text.replace(/%[0-9a-f]{2}/gi, byteOf);
  return once(once(path)).replaceAll("\\", "/");
}

function byteOf(escape: string): string {
  return String.fromCharCode(parseInt(escape.slice(1), 16));
}

function collapse(path: string): string {
  return path.replace(/\/(\.?\/)+/g, "/");
}

function mayClimb(decoded: string): boolean {
  // URL parsers drop tabs and line ends, Windows drops final spaces and dots, and some servers fold Unicode.
  const folded = Buffer.from(decoded, "latin1")
    .toString()
    .normalize("NFKC")
    .replace(/[\t\r\n]/g, "");
  const hasParent = /[/\\]\.\.[. ]*([/\\;?#\p{Cc}]|$)/u.test(folded);
  // Dots and slashes that are still encoded, or are in overlong UTF-8.
  return hasParent || /%(25|2e|2f|5c|u00)|[\xc0\xc1]|\xe0[\x80-\x9f]|\xf0[\x80-\x8f]/i.test(decoded);
}
