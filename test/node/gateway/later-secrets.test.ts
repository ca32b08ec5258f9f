import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { expect, it } from "vitest";
import type { CredentialLoan } from "../../../src/protocol/loans.ts";
import { heard, loan, mocks, openSandbox, secret, stars } from "./harness.ts";

const rules = [{ host: "a.test", ports: ["*" as const] }];
const earlier = { state: "ready", value: "an-earlier-value" } as const;

async function openStream(credentials: CredentialLoan[]) {
  let sending: ServerResponse;
  const host = await mocks.serve("a.test", { handler: (_, response) => (sending = response).write("\n") });
  const box = openSandbox({ credentials });
  const response = await box.open(host.url);
  await once(response, "readable");
  return { box, response, sending };
}

it.each([
  ["rotation", earlier],
  ["sign-in", { state: "signIn", url: "https://b.test/" } as const],
])("masks a new secret in a stream that was open before the %s", async (_name, supply) => {
  const { box, response, sending } = await openStream([loan({ supply })]);
  box.egress.apply({ rules, credentials: [loan()] });
  sending.end(secret);
  expect(await heard(response)).toEqual({ text: `\n${stars}`, isWhole: true });
});

it("cuts a stream that is not masked when its host becomes a credential's", async () => {
  const { box, response, sending } = await openStream([]);
  box.egress.apply({ rules, credentials: [loan()] });
  sending.end(secret);
  expect([(await heard(response)).text.trim(), box.reasons()]).toEqual(["", ["InspectionRequired"]]);
});

it("masks the new value of one of two credentials that had the same", async () => {
  const host = await mocks.serve("a.test", { handler: (_, response) => response.end(secret) });
  const twin = loan({ name: "twin", supply: earlier });
  const box = openSandbox({ credentials: [twin, loan({ supply: earlier })] });
  await box.request(host.url);
  box.egress.apply({ rules, credentials: [twin, loan()] });
  expect((await box.request(host.url)).text).toBe(stars);
});
