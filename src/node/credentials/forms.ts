/** A shorter form would match by chance, and spoil downloads. */
const shortestForm = 6;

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
