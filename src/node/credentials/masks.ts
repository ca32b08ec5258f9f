const star = 0x2a;

const tokenPattern = /^[\w.~+/=%\\-]+$/;
const bytesMatching = (pattern: RegExp) =>
  Array.from({ length: 256 }, (_, byte) => pattern.test(String.fromCharCode(byte)));
const [tokenBytes, textBytes] = [bytesMatching(tokenPattern), bytesMatching(/[ -~\x80-\xff]/)];

/** Overwrites each form with as many stars, so that every length in a response stays true. */
export class Masks {
  private forms: string[] = [];
  private patterns: Buffer[] = [];
  private alphabet = tokenBytes;
  private followed: Masks = this;

  constructor(private readonly own: string[]) {
    this.compile(own);
  }

  /** Also covers what `latest` does, for a response that is still open when its host gets a new secret. */
  follow(latest: Masks): void {
    if (latest === this.followed) return;
    this.followed = latest;
    this.compile([...this.own, ...latest.own]);
  }

  inText(text: string): string {
    if (!this.forms.some((form) => form.length <= text.length && text.includes(form))) return text;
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
    const most = Math.min(bytes.length, (this.forms[0]?.length ?? 0) - 1);
    let count = 0;
    while (count < most && this.alphabet[bytes[bytes.length - 1 - count] ?? 0]) count++;
    return count;
  }

  private compile(forms: string[]): void {
    this.forms = [...new Set(forms)].sort((a, b) => b.length - a.length);
    this.patterns = this.forms.map((form) => Buffer.from(form, "latin1"));
    this.alphabet = this.forms.every((form) => tokenPattern.test(form)) ? tokenBytes : textBytes;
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
