import { forwardedHeader, guestAuthorizationHeader } from "../../../resources/ports.ts";
import type { Crossing } from "./forward.ts";
import { pathInGuest, without, withoutSecret, type Header } from "./headers.ts";

const forwardedUrl = /^(\/v1\/(?:sandboxes|sessions)\/[^/?]+\/ports\/[^/?]+\/http)(?:\/|(?=\?)|$)(.*)$/s;

/** Parts a URL of the API into its route and what the guest is asked for. Undefined if it is not a forward. */
export function splitForwardedUrl(url: string): { mount: string; target: string } | undefined {
  const [, mount, rest = ""] = forwardedUrl.exec(url) ?? [];
  return mount === undefined ? undefined : { mount, target: `/${rest}` };
}

/** Hides the guest's part of a URL from the router, which would decode it, and refuse what it could not. */
export function urlToRoute({ url = "/" }: { url?: string | undefined }): string {
  const forwarded = splitForwardedUrl(url);
  return forwarded ? `${forwarded.mount}/` : url;
}

/** Each would store something under the API's origin, grant access to it, or make a browser fetch in its name. */
const actsOnOrigin = new RegExp(
  `^(${[
    "set-cookie|set-login|sec(ure)?-session-.*|use-as-dictionary|accept-ch.*|critical-ch|origin-.*",
    "attribution-reporting-.*|shared-storage-.*|observe-browsing-topics|activate-storage-access",
    "access-control-.*|timing-allow-origin|cross-origin-.*|service-worker-.*|x-permitted-cross-domain-policies",
    "link|refresh|speculation-rules|reporting-endpoints|content-location",
    "content-security-policy.*|x-content-type-options|cache-control",
  ].join("|")})$`,
  "i",
);

const inert: Header[] = [
  ["Content-Security-Policy", "sandbox"],
  ["X-Content-Type-Options", "nosniff"],
  ["Cache-Control", "no-store"],
  [forwardedHeader, "true"],
];

interface Call {
  mount: string;
  port: number;
  target: string;
  apiKey: string;
}

/** How a call crosses between the API's origin and a guest. */
export function apiCrossing(call: Call): Crossing {
  return {
    port: call.port,
    target: call.target,
    inward: (headers) =>
      withoutSecret(without(headers, /^authorization$/i), call.apiKey).map(([name, value]) => [
        name.toLowerCase() === guestAuthorizationHeader ? "Authorization" : name,
        value,
      ]),
    outward: (headers) => [...without(headers, actsOnOrigin).map((header) => disarm(header, call)), ...inert],
  };
}

/** A client that follows a redirect may take its API key along, to another route or to a host of the guest's choice. */
function disarm([name, value]: Header, call: Call): Header {
  if (/^www-authenticate$/i.test(name)) return ["Space-Guest-WWW-Authenticate", value];
  if (!/^location$/i.test(name)) return [name, value];
  const path = pathInGuest(value, call);
  return path === undefined ? ["Space-Guest-Location", value] : [name, call.mount + path];
}
