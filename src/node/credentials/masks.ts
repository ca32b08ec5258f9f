/** A shorter form would match by chance, and spoil downloads. */
const shortestForm = 6;
const star = 0x2a;

/** The ways in which a host may spell a secret, one character for each byte. */
export function formsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const encodings = [0, 1, 2].flatMap((shift) => {
    // Only the characters that do not depend on what stands beside the secret.
    const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
    const core = encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
    return [core, core.replaceAll("+", "-").replaceAll("/", "_")];
  });
  const whole = bytes.toString("base64").replace(/=+$/, "");
  return [bytes.toString(), whole, ...encodings].flatMap(spellingsOf).filter((form) => form.length >= shortestForm);
}

/** As it is, and as the common encoders of URLs, JSON and HTML write it. */
export function spellingsOf(text: string): string[] {
  const hex = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, "0");
  const unicode = (character: string) => `\\u${hex(character, 4)}`;
  const url = encodeURIComponent(text);
  const strictUrl = url.replace(/[!'()*]/g, (character) => `%${hex(character, 2).toUpperCase()}`);
  const json = JSON.stringify(text).slice(1, -1);
  const spellings = [
    text,
    url,
    strictUrl,
    strictUrl.replaceAll("%2F", "/"),
    strictUrl.replaceAll("%20", "+"),
    url.replace(/%../g, (escape) => escape.toLowerCase()),
    new URLSearchParams({ _: text }).toString().slice(2),
    json,
    json.replaceAll("/", "\\/"),
    json.replace(/[<>&]/g, unicode),
    json.replace(/[<>&=']/g, unicode),
    json.replace(/[^ -~]/g, unicode),
    text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll('"', "&quot;"),
  ];
  return [...new Set(spellings)].map((spelling) => Buffer.from(spelling).toString("latin1"));
}

/** Overwrites each form with as many stars, so that every length in a response stays true. */
export class Masks {
  readonly longest: number;
  private readonly forms: string[];
  private readonly patterns: Buffer[];
  private readonly alphabet: RegExp;

  constructor(forms: string[]) {
    this.forms = [...new Set(forms)].sort((a, b) => b.length - a.length);
    this.patterns = this.forms.map((form) => Buffer.from(form, "latin1"));
    this.longest = this.forms[0]?.length ?? 0;
    const tokenCharacter = /[\w.~+/=%\\-]/;
    const areTokens = this.forms.every((form) => new RegExp(`^${tokenCharacter.source}+$`).test(form));
    this.alphabet = areTokens ? tokenCharacter : /[ -~\x80-\xff]/;
  }

  inText(text: string): string {
    if (!this.forms.some((form) => text.includes(form))) return text;
    return this.inBytes(Buffer.from(text, "latin1")).toString("latin1");
  }

  /** The same buffer if it holds none, and otherwise a copy. */
  inBytes(bytes: Buffer): Buffer {
    let masked = bytes;
    for (const pattern of this.patterns) {
      for (let at = bytes.indexOf(pattern); at >= 0; at = bytes.indexOf(pattern, at + pattern.length)) {
        if (masked === bytes) masked = Buffer.from(bytes);
        masked.fill(star, at, at + pattern.length);
      }
    }
    return masked;
  }

  /**
   * How many of the last bytes could begin a secret. It does not ask whether they begin this one: a guest that saw which
   * bytes are held back could guess a secret one character at a time.
   */
  undecided(bytes: Buffer): number {
    const most = Math.min(bytes.length, this.longest - 1);
    let count = 0;
    while (count < most && this.alphabet.test(String.fromCharCode(bytes[bytes.length - 1 - count] ?? 0))) count++;
    return count;
  }
}

const nothing = Buffer.alloc(0);

/** Masks a stream that comes in chunks. */
export class Masker {
  /** Whether it has masked anything. */
  hasFound = false;
  /** The undecided end of the stream, as it came. */
  private tail: Buffer = nothing;
  /** The end of that which has not been given out, masked so far. */
  private held: Buffer = nothing;

  constructor(private readonly masks: Masks) {}

  get isHolding(): boolean {
    return this.held.length > 0;
  }

  /** The bytes that are safe to send now. */
  push(chunk: Buffer): Buffer {
    const seen = this.tail.length > 0 ? Buffer.concat([this.tail, chunk]) : chunk;
    const masked = this.masks.inBytes(seen);
    this.hasFound ||= masked !== seen;
    let unsent = masked.subarray(this.tail.length - this.held.length);
    if (this.held.includes(star)) {
      unsent = Buffer.from(unsent);
      for (const [index, byte] of this.held.entries()) if (byte === star) unsent[index] = star;
    }
    const undecided = this.masks.undecided(seen);
    const safe = Math.max(unsent.length - undecided, 0);
    [this.tail, this.held] = [seen.subarray(seen.length - undecided), unsent.subarray(safe)];
    return unsent.subarray(0, safe);
  }

  /** Gives out what is held. If that was the start of a secret, the rest is still masked. */
  flush(): Buffer {
    const { held } = this;
    this.held = nothing;
    return held;
  }
}
