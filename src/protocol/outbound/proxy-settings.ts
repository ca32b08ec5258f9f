import { unescape } from "node:querystring";
import { isAddress, normalisedCovers, normaliseHost, normalisePattern } from "../../resources/host.ts";
import { Cidr, type Destination } from "../../resources/network.ts";
import { addressValue, inRange, parseRange } from "./ranges.ts";

export interface Proxy {
  at: Destination;
  tls: boolean;
  /** The value of Proxy-Authorization. */
  authorization: string | undefined;
  /** Whether a host, which has this address, is dialled directly. */
  skips: (host: string, address: string) => boolean;
}

/** No error repeats the URL, which may hold a password. */
export function parseProxy({ url: text, except }: { url: string; except: string[] }): Proxy {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  const host = url && normaliseHost(url.hostname);
  if (!url || !host || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== "/") {
    throw new Error("The proxy's URL is invalid. Write it as http://USER:PASSWORD@HOST:PORT, percent-encoded.");
  }
  const tls = url.protocol === "https:";
  const login = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`).toString("base64");
  const exceptions = except.map(parseException);
  return {
    at: { host, port: Number(url.port) || (tls ? 443 : 80) },
    tls,
    authorization: url.username || url.password ? `Basic ${login}` : undefined,
    skips: (name, address) => exceptions.some((matches) => matches(name, address)),
  };
}

/** As in NO_PROXY, a name stands for those beneath it too. */
function parseException(text: string): Proxy["skips"] {
  const literal = normaliseHost(text);
  const cidr = literal !== undefined && isAddress(literal) ? literal : Cidr.safeParse(text).data;
  if (cidr !== undefined) {
    const range = parseRange(cidr);
    return (_host, address) => inRange(range, addressValue(address));
  }
  const pattern = normalisePattern(text.replace(/^\./, ""));
  if (pattern === undefined) {
    throw new Error(`The proxy's exception ${text} is invalid. Give a name, an address or a CIDR, with no port.`);
  }
  return (host) => normalisedCovers(pattern, host) || host.endsWith(`.${pattern}`);
}
