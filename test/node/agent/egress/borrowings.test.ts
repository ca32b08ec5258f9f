import { expect, it } from "vitest";
import { Borrowings } from "../../../../src/node/agent/egress/borrowings.ts";
import { credentialLoanMs } from "../../../../src/protocol/loans.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

const authority = { root: "root", cert: "cert", key: "key" };

function open() {
  const clock = new ManualClock();
  const borrowings = new Borrowings(clock);
  const lend = (sinceMs: number | undefined, ...supplies) =>
    borrowings.accept({
      authority,
      credentials: { box: supplies.map((supply, index) => ({ name: `c${index}`, hosts: ["a.test"], supply })) },
      sinceMs,
    });
  const held = () => borrowings.of("box").map(({ supply }) => (supply.state === "ready" ? supply.value : supply.state));
  return { clock, borrowings, lend, held };
}

const ready = (value: string, forMs?: number) => ({ state: "ready", value, forMs });

it("forgets a value 30 s after the node's last answer, but not the hosts that must be inspected", () => {
  const { clock, borrowings, lend, held } = open();
  lend(clock.now() - 5000, ready("secret"), { state: "signIn", url: "https://example.com" });
  let announced = 0;
  borrowings.subscribe("box", () => announced++);

  clock.advance(credentialLoanMs - 5001);
  expect(held()).toEqual(["secret", "signIn"]);
  clock.advance(1);
  expect([held(), announced]).toEqual([["unavailable", "signIn"], 1]);
  expect(borrowings.of("box")[0].hosts).toEqual(["a.test"]);
});

it("forgets a token that expires before its loan does, and no other", () => {
  const { clock, lend, held } = open();
  lend(clock.now(), ready("token", 2000), ready("secret"));
  clock.advance(2000);
  expect(held()).toEqual(["unavailable", "secret"]);
});

it("keeps a value for as long as it is renewed", () => {
  const { clock, lend, held } = open();
  for (let renewal = 0; renewal < 20; renewal++) {
    lend(clock.now() - 5000, ready("secret"));
    clock.advance(5000);
    expect(held()).toEqual(["secret"]);
  }
});

it("gains nothing from a call that a partition held up", () => {
  const { clock, lend, held } = open();
  const answeredMs = clock.now();
  lend(answeredMs, ready("secret"));
  clock.advance(credentialLoanMs + 10_000);
  lend(answeredMs + 5000, ready("secret"));
  expect(held()).toEqual(["unavailable"]);
});

it("lets neither a former leader's late call nor a new leader's first one undo the newest loan", () => {
  const { clock, lend, held } = open();
  lend(clock.now(), ready("rotated"));
  lend(clock.now() - 1000, ready("old"));
  lend(undefined, ready("unproven"));
  expect(held()).toEqual(["rotated"]);
});

it("lends for no longer when the node's clock has been set back", () => {
  const { clock, lend, held } = open();
  lend(clock.now() + 3_600_000, ready("secret"));
  clock.advance(credentialLoanMs);
  expect(held()).toEqual(["unavailable"]);
  lend(clock.now(), ready("secret"));
  expect(held()).toEqual(["secret"]);
});

it("lets a loan that is awaited run to its old end, and drops those of a sandbox that is left out", () => {
  const { clock, borrowings, lend, held } = open();
  lend(clock.now(), ready("awaited"));
  clock.advance(credentialLoanMs - 1);
  borrowings.accept({ authority, credentials: { box: [] }, awaited: { box: ["c0"] }, sinceMs: clock.now() });
  expect(held()).toEqual(["awaited"]);
  clock.advance(1);
  expect(held()).toEqual(["unavailable"]);

  lend(clock.now(), ready("renewed"));
  borrowings.accept({ authority, credentials: {}, sinceMs: clock.now() });
  expect([held(), clock.pendingMs]).toEqual([[], []]);
});

it("drops a credential that is no longer lent, though its sandbox keeps another", () => {
  const { clock, lend, held } = open();
  lend(clock.now(), ready("kept"), ready("taken away"));
  lend(clock.now(), ready("kept"));
  expect(held()).toEqual(["kept"]);
});

it("tells only its own sandbox that a loan has lapsed", () => {
  const { clock, borrowings, lend } = open();
  lend(clock.now(), ready("secret"));
  const told: string[] = [];
  for (const uid of ["box", "neighbour"]) borrowings.subscribe(uid, () => told.push(uid));
  clock.advance(credentialLoanMs);
  expect(told).toEqual(["box"]);
});
