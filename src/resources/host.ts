import { domainToASCII } from "node:url";

const asciiName = /^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;
/** `inet_aton` and URL parsers read such a name as an address: 0x7f.1, 127.1 and 2130706433 are all loopback. */
const endsInNumber = /(^|\.)([0-9]+|0x[0-9a-f]*)$/;
const longestName = 253;

export const octetForm = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
const ipv4 = new RegExp(`^(${octetForm}\\.){3}${octetForm}$`);

/**
 * The one spelling of a host. A name is in lower case and punycode, with no final dot. An address has no brackets, and
 * one that IPv6 maps is given as IPv4. Undefined if the text is neither a name nor an address in a standard form.
 */
export function normaliseHost(text: string): string | undefined {
  if (ipv4.test(text)) return text;
  return text.includes(":") ? normaliseIpv6(text) : normaliseName(text);
}

/** Whether a host from `normaliseHost` is a literal address. */
export function isAddress(host: string): boolean {
  return host.includes(":") || ipv4.test(host);
}

/** The one spelling of `*`, of a name, or of `*.` and a name. */
export function normalisePattern(pattern: string): string | undefined {
  if (pattern === "*") return pattern;
  if (!pattern.startsWith("*.")) return normaliseName(pattern);
  const name = normaliseName(pattern.slice(2));
  return name && `*.${name}`;
}

/** Takes any spelling of each. Only `*` matches an address, and nothing matches what is no host. */
export function hostMatches(pattern: string, host: string): boolean {
  const [wide, narrow] = [normalisePattern(pattern), normaliseHost(host)];
  return wide !== undefined && narrow !== undefined && normalisedCovers(wide, narrow);
}

/** Whether `wider` matches every host that `narrower` does. Takes any spelling of each. */
export function patternCovers(wider: string, narrower: string): boolean {
  const [wide, narrow] = [normalisePattern(wider), normalisePattern(narrower)];
  return wide !== undefined && narrow !== undefined && normalisedCovers(wide, narrow);
}

/** `hostMatches` and `patternCovers`, for what is normalised already. */
export function normalisedCovers(pattern: string, other: string): boolean {
  return pattern === "*" || pattern === other || (pattern.startsWith("*.") && other.endsWith(pattern.slice(1)));
}

/** `host:port`, as a URL has it. */
export function formatAuthority({ host, port }: { host: string; port: number }): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

function normaliseName(text: string): string | undefined {
  // `domainToASCII` would also decode `%2e`, drop tabs, and stop at a slash.
  if (text.length > 4 * longestName || /[^\w.\u0080-\uffff-]/.test(text)) return undefined;
  const name = (/^[\w.-]*$/.test(text) ? text.toLowerCase() : domainToASCII(text)).replace(/\.$/, "");
  return name.length <= longestName && asciiName.test(name) && !endsInNumber.test(name) ? name : undefined;
}

function normaliseIpv6(text: string): string | undefined {
  const bare = text.replace(/^\[(.*)\]$/, "$1");
  const url = `http://[${bare}]`;
  if (!/^[0-9a-f:.]{2,45}$/i.test(bare) || !URL.canParse(url)) return undefined;
  const address = new URL(url).hostname.slice(1, -1);
  const mapped = /^::ffff:(\w+):(\w+)$/.exec(address)?.slice(1);
  const octets = mapped?.map((group) => parseInt(group, 16)).flatMap((group) => [group >> 8, group & 255]);
  return octets?.join(".") ?? address;
}
