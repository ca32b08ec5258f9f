import { expect, onTestFinished, test } from "vitest";
import { openOutbound } from "../../../src/protocol/outbound/open.ts";
import { systemClock } from "../../../src/resources/clock.ts";
import { startMockHosts } from "../../support/mock-hosts.ts";
import { oidcHost, resourceHost, startOidc } from "../../support/oidc.ts";
import { startBackend, startReplica } from "../api/harness.ts";

test("a person with no API key begins on one replica and ends on another, and no page or log holds a code", async () => {
  const hosts = await startMockHosts([oidcHost, resourceHost]);
  onTestFinished(hosts.stop);
  const oidc = await startOidc(hosts);
  const backend = await startBackend();
  const withWayOut = { ...backend, shared: { ...backend.shared, outbound: openOutbound(hosts.settings) } };
  const options = { clock: systemClock, coordination: backend.coordination };
  const [api, other] = await Promise.all([startReplica(withWayOut, options), startReplica(withWayOut, options)]);
  const credential = { name: "mail", hosts: [resourceHost], oauth: oidc.client, clientSecret: oidc.clientSecret };
  await api.call("POST /v1/credentials", { json: credential });
  await api.call("POST /v1/sessions", { json: { name: "work", credentials: ["mail"] } });
  const list = async (key?: string) => (await api.call("GET /v1/sessions/work/sign-ins", { key })).body.items;

  const [{ url, ...pending }] = await list();
  expect(pending).toMatchObject({
    state: "Pending",
    redirectUri: "http://space.test/v1/sign-in/callback/default/mail",
  });
  expect(await list(await api.addKey("default", "read"))).toEqual([pending]);

  const visit = (at: string) =>
    fetch(at.replace("http://space.test", (at.includes("/callback/") ? other : api).url), { redirect: "manual" });
  expect((await visit(url)).headers.get("referrer-policy")).toBe("no-referrer");
  const page = await oidc.signIn(url, { visit });
  expect(page).toMatchObject({ status: 200, text: expect.stringContaining("can now use your account") });
  expect(Object.fromEntries(page.headers)).toMatchObject({
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
  });
  expect(await list()).toMatchObject([{ state: "Connected" }]);
  for (const secret of [...oidc.issued, oidc.clientSecret])
    expect([page.text, api.log, other.log].join()).not.toContain(secret);

  const key = await api.addKey("stranger", "write");
  expect((await api.call("DELETE /v1/sessions/work/sign-ins/mail", { key })).status).toBe(404);
  expect((await api.call("DELETE /v1/sessions/work/sign-ins/mail")).status).toBe(204);
  expect(await list()).toMatchObject([{ state: "Pending" }]);
});
