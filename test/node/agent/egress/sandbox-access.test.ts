import { pino } from "pino";
import { expect, it, vi } from "vitest";
import { Borrowings } from "../../../../src/node/agent/egress/borrowings.ts";
import { SandboxAccess } from "../../../../src/node/agent/egress/sandbox-access.ts";
import { placeholderOf } from "../../../../src/resources/credential.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

const network = { allow: [{ host: "a.test" }] };

function open(spec) {
  const clock = new ManualClock();
  const borrowings = new Borrowings(clock);
  const egressDouble = { accept: vi.fn(), apply: vi.fn(), close: vi.fn() };
  const guestDouble = { serveEgress: vi.fn(), configureEgress: vi.fn(async () => {}) };
  const onSettled = vi.fn();
  const access = new SandboxAccess(
    { metadata: { uid: "box" }, spec },
    { egress: egressDouble, borrowings, onSettled, logger: pino({ level: "silent" }) },
  );
  const loanOf = (name: string) => ({ name, env: name, hosts: ["a.test"], supply: { state: "ready", value: "v" } });
  const lend = (...names: string[]) =>
    borrowings.accept({
      authority: { root: "root", cert: "cert", key: "key" },
      credentials: { box: names.map(loanOf), neighbour: [loanOf("theirs")] },
      sinceMs: clock.now(),
    });
  const usable = () => egressDouble.apply.mock.lastCall[0].credentials.map(({ name }) => name);
  return { access, egressDouble, guestDouble, onSettled, lend, usable };
}

it("configures a guest only once all of its credentials are lent, and with placeholders alone", async () => {
  const { access, guestDouble, lend } = open({ network, credentials: ["one", "two"] });
  const configure = vi.fn(async () => {});
  const attached = access.attach(guestDouble, configure);
  lend("one");
  await new Promise(setImmediate);
  expect(configure).not.toHaveBeenCalled();

  lend("one", "two");
  await attached;
  const placeholders = { one: placeholderOf("one"), two: placeholderOf("two") };
  expect(configure.mock.calls).toEqual([[{ rootCertificate: "root", placeholders }]]);
  expect(access.isInForce).toBe(true);
});

it("disturbs neither the gateway nor the guest for a renewal", async () => {
  const { access, egressDouble, guestDouble, lend } = open({ network, credentials: ["one"] });
  lend("one");
  await access.attach(guestDouble, async () => {});
  egressDouble.apply.mockClear();
  lend("one");
  expect([egressDouble.apply.mock.calls, guestDouble.configureEgress.mock.calls]).toEqual([[], []]);
});

it("takes a rule and a credential away at once, though both are still lent and the guest does not answer", async () => {
  const { access, egressDouble, guestDouble, lend } = open({ network, credentials: ["one"] });
  lend("one");
  await access.attach(guestDouble, async () => {});
  guestDouble.configureEgress.mockReturnValue(new Promise(() => {}));
  access.follow({});
  expect(egressDouble.apply).toHaveBeenLastCalledWith({ rules: [], credentials: [] });
});

it("is not in force until an added credential is lent and in the guest", async () => {
  const { access, guestDouble, onSettled, lend, usable } = open({});
  lend();
  await access.attach(guestDouble, async () => {});
  access.follow({ credentials: ["one"] });
  expect(access.isInForce).toBe(false);

  lend("one");
  await expect.poll(() => onSettled).toHaveBeenCalled();
  expect([access.isInForce, usable()]).toEqual([true, ["one"]]);
  expect(guestDouble.configureEgress.mock.lastCall[0].placeholders).toEqual({ one: placeholderOf("one") });
});

it("gives a sandbox nothing that is lent for another, whatever it names", () => {
  const { lend, usable } = open({ credentials: ["theirs"] });
  lend();
  expect(usable()).toEqual([]);
});
