import { forwardedHeader } from "../../../../resources/ports.ts";
import type { Crossing } from "../forward.ts";
import { pathInGuest, rewrite, without, withoutSecret, type Header } from "../headers.ts";
import { cookiesOf, isTokenCookie, type Entry } from "./site.ts";

/** They would contradict the `Host` and `Origin` that the guest is given. */
const aboutPublicUrl = /^(forwarded|x-forwarded-(host|port|proto|scheme|prefix)|x-scheme)$/i;

/** How a request crosses between a preview's origin and a guest, which takes it for a visit to `localhost`. */
export function previewCrossing(entry: Entry, port: number, apiKey: string | undefined): Crossing {
  const { by, token, origin, target } = entry;
  const local = `http://localhost:${port}`;
  const root = by === "path" ? `${origin}/${token}` : origin;

  function inward(sent: Header[]): Header[] {
    let headers = without(sent, aboutPublicUrl);
    // Another origin stays as it is, so a server's own defence against cross-site requests still works.
    headers = rewrite(headers, "origin", (value) => (value === origin ? local : hideToken(value)));
    headers = rewrite(headers, "referer", (url) => (url.startsWith(`${root}/`) ? local + url.slice(root.length) : url));
    headers = rewrite(headers, "cookie", withoutTokenCookie);
    headers = withoutSecret(headers, token);
    return apiKey === undefined ? headers : withoutSecret(headers, apiKey);
  }

  function outward(sent: Header[]): Header[] {
    let headers = without(sent, /^referrer-policy$/i);
    headers = rewrite(headers, "set-cookie", confineCookie);
    headers = rewrite(headers, "location", (location) => {
      const path = pathInGuest(location, { port, target });
      return path === undefined ? location : root + path;
    });
    const added: Header[] = [
      ["Referrer-Policy", "same-origin"],
      // A shared cache would serve it past the expiry.
      ["Cache-Control", "private"],
      [forwardedHeader, "true"],
    ];
    if (by === "cookie") added.push(["Vary", "Cookie"]);
    return [...headers, ...added];
  }

  return { port, target, inward, outward };
}

/** The origin of another preview holds that one's token. */
function hideToken(origin: string): string {
  return /\/\/[0-9a-z]{61}\./.test(origin) ? "null" : origin;
}

function withoutTokenCookie(header: string): string | undefined {
  const kept = cookiesOf(header).filter((cookie) => !isTokenCookie(cookie));
  return kept.length > 0 ? kept.join("; ") : undefined;
}

/** With a `Domain`, a cookie would reach every other preview. */
function confineCookie(cookie: string): string | undefined {
  return isTokenCookie(cookie.replace(/^\s*=/, "")) ? undefined : cookie.replace(/;\s*domain\s*=[^;]*/gi, "");
}
