import { expect, onTestFinished, test } from "vitest";
import { contextOf } from "../../../src/control-plane/credentials/sealer.ts";
import { Providers } from "../../../src/control-plane/sign-in/providers.ts";
import { createSignIn } from "../../../src/control-plane/sign-in/records.ts";
import { fingerprintOf, sealTokens } from "../../../src/control-plane/sign-in/tokens.ts";
import { openOutbound } from "../../../src/protocol/outbound/open.ts";
import { startMockHosts } from "../../support/mock-hosts.ts";
import { oidcHost, resourceHost, startOidc } from "../../support/oidc.ts";
import { scaled } from "../../support/scale.ts";
import { startCredentials } from "../controller/credentials/harness.ts";
import { eventually, namespace, sharedClock } from "./harness.ts";

test("ten forks on two nodes share one refresh for each expiry of a 5 s token, and none is ever refused", async () => {
  const hosts = await startMockHosts([oidcHost, resourceHost]);
  onTestFinished(hosts.stop);
  const oidc = await startOidc(hosts, { tokenSeconds: 5, rotates: true });
  const outbound = openOutbound(hosts.settings);
  const h = await startCredentials({ outbound, overcommit: { cpu: 1, memory: 1, disk: 1 } });
  const { clock, pass } = sharedClock(h.clock);
  await h.addNode("two");

  const spec = { hosts: [resourceHost], oauth: oidc.client };
  const sealed = await h.sealer.seal(namespace, contextOf({ metadata: { name: "mail" }, spec }), oidc.clientSecret);
  const credential = await h.add("mail", { ...spec, sealed });
  const source = await h.run("source", "", { credentials: ["mail"] });

  const clientSecretOf = () => Promise.resolve(oidc.clientSecret);
  const provider = await new Providers({ outbound, clock, clientSecretOf }).of(credential);
  const challenge = { state: "s", verifier: "v".repeat(43), redirectUri: "https://space.test/v1/sign-in/callback/a/b" };
  const answer = new URL(await oidc.authorize(await provider.authorizationUrl(challenge))).searchParams;
  const binding = { tenant: namespace, fingerprint: fingerprintOf(credential) };
  const tokens = await sealTokens(h.sealer, binding, await provider.exchange(challenge, answer));
  const holder = { kind: "Session", name: "source", uid: (await h.read("source")).metadata.uid } as const;
  await createSignIn(h.store, { credential, holder, tokens });

  const names = Array.from({ length: 10 }, (_, index) => `fork-${index}`);
  const from = { session: "source", snapshot: (await h.node.snapshot(source)).id, shareSignIns: true };
  const forks = (await Promise.all(names.map((name) => h.run(name, "", { credentials: ["mail"], from })))).map(
    ({ sandbox }) => ({ uid: sandbox.metadata.uid, node: sandbox.status.placement?.node }),
  );
  expect(new Set(forks.map(({ node }) => node))).toEqual(new Set(["one", "two"]));
  const held = () =>
    forks
      .map(({ uid, node }) => h.lastLoans(node)?.credentials[uid]?.[0]?.supply)
      .map((supply) => (supply?.state === "ready" ? supply.value : ""));

  // A token is due after 3.3 s, so each fourth second brings a refresh.
  const seconds = scaled({ full: 32, quick: 12 });
  for (let second = 1; second <= seconds; second++) {
    await eventually(() => oidc.counts.refreshes).toBe(Math.floor((second - 1) / 4));
    await eventually(() => held().every((token) => oidc.issued.slice(-2).includes(token))).toBe(true);
    const before = held();
    pass(1000);
    expect(await Promise.all(before.map(oidc.accountOf))).toEqual(names.map(() => "alice"));
  }
  await eventually(() => oidc.counts).toMatchObject({ refreshes: seconds / 4, refusals: 0 });
});
