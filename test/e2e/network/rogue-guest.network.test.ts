import { expect, it } from "vitest";
import { placeholderOf } from "../../../src/resources/credential.ts";
import { replaceDaemon, request } from "./rogue-guest.ts";
import { allowing, dummySecret, sh, startWorld } from "./world.ts";

const { hosts, server, client } = await startWorld(["a.test", "b.test"]);
const a = await hosts.serve("a.test", { handler: ({ headers }, response) => response.end(headers.authorization) });
const b = await hosts.serve("b.test");

it("gives a root guest that speaks on the link itself no more than its rules and placeholders", async () => {
  const [own, theirs] = [dummySecret(), dummySecret()];
  await client.credentials.create({ name: "own", hosts: ["a.test"], value: own });
  await client.credentials.create({ name: "theirs", hosts: ["a.test", "b.test"], value: theirs });
  await client.sessions.create({ name: "neighbour", network: allowing(a, b), credentials: ["theirs"] });
  await client.sessions.create({ name: "rogue", engine: "qemu", network: allowing(a), credentials: ["own"] });
  const attempt = await replaceDaemon(client, "rogue");
  const ask = (to, name: string, token: string) =>
    attempt({ to, servername: name, text: request(`${name}:${to.port}`, placeholderOf(token)) });

  // The control: what its rules allow does work this way.
  expect(await ask(a.to, "a.test", "own")).toContain(`Bearer ${"*".repeat(own.length)}`);
  expect(await ask(a.to, "a.test", "theirs")).toContain(`Bearer ${placeholderOf("theirs")}`);
  expect(await ask(b.to, "b.test", "theirs")).toContain("HostNotAllowed");
  expect(await ask(a.to, "b.test", "own")).toContain("HostMismatch");
  const apiPort = Number(new URL(server.url).port);
  for (const host of ["127.0.0.1", "::ffff:127.0.0.1", "localhost", "0x7f.1"]) {
    expect(await attempt({ to: { host, port: apiPort }, text: request("localhost", "none") })).toContain(
      "SPACE denied",
    );
  }
  expect(await attempt({ to: { host: "a.test\0.b.test", port: b.port }, text: "" })).toBe("refused");
  expect([a.requests.length, b.connections()]).toEqual([2, 0]);

  await expect(attempt({ to: a.to, frame: { type: 99, id: 2 } })).rejects.toMatchObject({
    code: expect.stringMatching(/guest_fault|sandbox_lost/),
  });
  expect(await sh(client.session("neighbour"), `curl -sS ${b.url}`)).toBe("hello from b.test");
}, 300_000);
