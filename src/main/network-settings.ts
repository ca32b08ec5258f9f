import { isIP } from "node:net";
import { resolve } from "node:path";
import { z } from "zod";
import { SpaceError } from "../resources/errors.ts";
import { count, httpUrl, listOf } from "./variables.ts";

const Address = z.union([z.ipv4(), z.ipv6()]);
const HostName = z.hostname().transform((name) => name.toLowerCase().replace(/\.$/, ""));

const FixedAnswer = z
  .string()
  .transform((text) => text.split("="))
  .pipe(z.tuple([HostName, Address]));

const HostAndPort = z.string().transform((text, context) => {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d{1,5})$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (host !== undefined && Number(port) <= 65535) return { host, port: Number(port) };
  context.addIssue("Give HOST:PORT, such as 127.0.0.1:7071");
  return z.NEVER;
});

const Resolver = z.string().refine((text) => {
  const { host = text, port = 53 } = HostAndPort.safeParse(text).data ?? {};
  return isIP(host) !== 0 && port > 0;
});

const BaseUrl = httpUrl
  .refine((url) => !/[?#@]/.test(url), "Give a URL with no user, query or fragment")
  .transform((url) => url.replace(/\/+$/, ""));

export const NetworkVariables = z.object({
  SPACE_EGRESS_HOSTS: listOf(FixedAnswer, "NAME=ADDRESS, such as git.example.com=10.0.0.5").default([]),
  SPACE_EGRESS_PRIVATE: listOf(z.union([z.cidrv4(), z.cidrv6()]), "a CIDR, such as 10.0.0.5/32").default([]),
  SPACE_EGRESS_CA: z.string().optional(),
  SPACE_EGRESS_PROXY: httpUrl.optional(),
  SPACE_EGRESS_PROXY_PASSWORD: z.string().optional(),
  SPACE_EGRESS_NO_PROXY: listOf(z.string(), "a host").default([]),
  SPACE_EGRESS_RESOLVERS: listOf(Resolver, "an address, with or without a port").optional(),
  SPACE_EGRESS_CONNECTIONS: count.min(1).optional(),
  SPACE_EGRESS_CONNECTIONS_PER_SECOND: count.min(1).optional(),
  SPACE_EGRESS_REQUESTS_PER_SECOND: count.min(1).optional(),
  SPACE_PUBLIC_URL: BaseUrl.optional(),
  SPACE_PREVIEW_LISTEN: HostAndPort.optional(),
  SPACE_PREVIEW_URL: BaseUrl.optional(),
});
type NetworkVariables = z.infer<typeof NetworkVariables>;

export function networkSettingsOf(set: NetworkVariables) {
  const hosts = new Map<string, string[]>();
  for (const [name, address] of set.SPACE_EGRESS_HOSTS) hosts.set(name, [...(hosts.get(name) ?? []), address]);
  return {
    egress: {
      hosts: Object.fromEntries(hosts),
      opened: set.SPACE_EGRESS_PRIVATE,
      caFile: set.SPACE_EGRESS_CA && resolve(set.SPACE_EGRESS_CA),
      proxy: proxyOf(set),
      resolvers: set.SPACE_EGRESS_RESOLVERS,
    },
    /** For each sandbox. Undefined: the gateway's default. */
    egressLimits: {
      connections: set.SPACE_EGRESS_CONNECTIONS,
      connectionsPerSecond: set.SPACE_EGRESS_CONNECTIONS_PER_SECOND,
      requestsPerSecond: set.SPACE_EGRESS_REQUESTS_PER_SECOND,
    },
    /** Where a person's browser reaches the API. */
    publicUrl: set.SPACE_PUBLIC_URL,
    previews: { listen: set.SPACE_PREVIEW_LISTEN, url: previewUrlOf(set) },
  };
}

function proxyOf({ SPACE_EGRESS_PROXY: proxy, SPACE_EGRESS_PROXY_PASSWORD: password, ...set }: NetworkVariables) {
  const url = proxy === undefined ? undefined : new URL(proxy);
  if (password !== undefined) {
    if (!url?.username) {
      const remedy = "name its user in SPACE_EGRESS_PROXY, as in http://USER@proxy.example.com:3128";
      throw new SpaceError("invalid_request", `SPACE_EGRESS_PROXY_PASSWORD is set, so ${remedy}.`);
    }
    url.password = encodeURIComponent(password);
  }
  return url && { url: url.href, except: set.SPACE_EGRESS_NO_PROXY };
}

function previewUrlOf({ SPACE_PREVIEW_URL: preview, SPACE_PUBLIC_URL: api }: NetworkVariables): string | undefined {
  if (!preview || !api || new URL(preview).origin !== new URL(api).origin) return preview;
  const problem = "SPACE_PREVIEW_URL has the origin of SPACE_PUBLIC_URL, so a guest's pages could act as the API's";
  throw new SpaceError("invalid_request", `${problem}. Give it another host.`);
}
