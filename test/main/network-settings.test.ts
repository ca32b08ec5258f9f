import { expect, test } from "vitest";
import { readSettings } from "../../src/main/settings.ts";

const read = (environment: NodeJS.ProcessEnv) => readSettings(environment, "/");

test("with no setting, nothing private is opened", () => {
  expect(read({}).egress).toEqual({ hosts: {}, opened: [] });
});

test("lists are split, and a name may have several addresses", () => {
  const { egress } = read({
    SPACE_EGRESS_HOSTS: "Git.Test.=192.0.2.1, git.test=2001:db8::1,",
    SPACE_EGRESS_PRIVATE: "10.0.0.0/8,fd00::/8",
    SPACE_EGRESS_RESOLVERS: "192.0.2.53,2001:db8::53,[2001:db8::53]:5353",
  });
  expect(egress).toEqual({
    hosts: { "git.test": ["192.0.2.1", "2001:db8::1"] },
    opened: ["10.0.0.0/8", "fd00::/8"],
    resolvers: ["192.0.2.53", "2001:db8::53", "[2001:db8::53]:5353"],
  });
});

test("the proxy's password may hold any character", () => {
  const password = "p@ss:w/rd%41 ñ";
  const { proxy } = read({
    SPACE_EGRESS_PROXY: "http://me@proxy.test:3128",
    SPACE_EGRESS_PROXY_PASSWORD: password,
  }).egress;
  expect(decodeURIComponent(new URL(proxy?.url ?? "").password)).toBe(password);
});

test("a proxy's URL that is refused is not repeated, since it may hold a password", () => {
  expect(() => read({ SPACE_EGRESS_PROXY: "socks5://me:hunter2@proxy.test" })).toThrow(
    /^SPACE_EGRESS_PROXY: Give an http:\/\/ or https:\/\/ URL\.$/,
  );
});

test("previews may have a wildcard host", () => {
  expect(read({ SPACE_PREVIEW_URL: "https://*.previews.test/" }).previews.url).toBe("https://*.previews.test");
});

test.for<[NodeJS.ProcessEnv, string]>([
  [{ SPACE_EGRESS_HOSTS: "a.test=b.test" }, 'SPACE_EGRESS_HOSTS: "a.test=b.test" is not NAME=ADDRESS'],
  [{ SPACE_EGRESS_PRIVATE: "10.0.0.0/8,10.0.0.1" }, 'SPACE_EGRESS_PRIVATE: "10.0.0.1" is not a CIDR'],
  [{ SPACE_EGRESS_RESOLVERS: "dns.test:53" }, 'SPACE_EGRESS_RESOLVERS: "dns.test:53" is not an address'],
  [{ SPACE_EGRESS_CONNECTIONS: "0" }, "SPACE_EGRESS_CONNECTIONS: Too small"],
  [{ SPACE_EGRESS_PROXY: "http://proxy.test", SPACE_EGRESS_PROXY_PASSWORD: "x" }, "name its user"],
  [{ SPACE_PUBLIC_URL: "https://space.test/?a" }, "SPACE_PUBLIC_URL: Give a URL with no user, query or fragment"],
  [{ SPACE_PREVIEW_LISTEN: "7071" }, "SPACE_PREVIEW_LISTEN: Give HOST:PORT"],
  [{ SPACE_PUBLIC_URL: "https://a.test", SPACE_PREVIEW_URL: "https://A.test:443/" }, "Give it another host"],
])("%o is refused with a remedy", ([environment, message]) => {
  expect(() => read(environment)).toThrow(message);
});
