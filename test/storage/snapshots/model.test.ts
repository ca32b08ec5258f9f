import fc from "fast-check";
import { expect, test } from "vitest";
import type { FileName, SessionRef, Snapshot } from "../../../src/storage/snapshots/repository.ts";
import { scaled } from "../../support/scale.ts";
import { allFiles, FakeGuest, range } from "./guest.ts";
import { MemoryBlobs } from "./memory-blobs.ts";
import { newSession, World } from "./world.ts";

const base = new FakeGuest().write("memory", range(70), 1).write("state", [0, 1], 2);

const index = fc.nat(50);
const edit = fc.record({
  file: fc.constantFrom<FileName>(...allFiles),
  how: fc.constantFrom("write", "write", "write", "zero", "resize"),
  // At the edges of nodes, on each level.
  page: fc.constantFrom(0, 1, 30, 63, 1022, 32_767, 131_000),
  count: fc.integer({ min: 1, max: 40 }),
  step: fc.constantFrom(1, 3, 33),
});
type Edit = typeof edit extends fc.Arbitrary<infer Value> ? Value : never;

const action = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({ do: fc.constant("commit"), edits: fc.array(edit, { maxLength: 3 }), pauses: fc.boolean() }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constantFrom("fork", "rewind"), diskOnly: fc.boolean() }) },
  { weight: 6, arbitrary: fc.record({ do: fc.constantFrom("remove", "label", "tidy", "expire", "restart") }) },
  { weight: 1, arbitrary: fc.record({ do: fc.constantFrom("create", "delete") }) },
);

interface Modelled {
  session: SessionRef;
  run: number;
  /** Newest first. */
  history: { snapshot: Snapshot; guest: FakeGuest }[];
  running?: Awaited<ReturnType<World["start"]>>;
}

function apply(guest: FakeGuest, { file, how, page, count, step }: Edit, seed: number): FakeGuest {
  if (how === "resize") return guest.resize(file, page * 4096 + count * step * 100);
  return how === "zero"
    ? guest.zero(file, range(count, page, step))
    : guest.write(file, range(count, page, step), seed);
}

test("after any history, each snapshot that should be there restores exactly, and deleting all frees all", async () => {
  const steps = fc.array(fc.tuple(action, index, index), { minLength: 30, maxLength: 70 });
  const property = fc.asyncProperty(steps, async (actions) => {
    const world = new World(new MemoryBlobs());
    const { repository } = world;
    const sessions: Modelled[] = [];
    let seed = 10;

    for (const [step, which, position] of actions) {
      if (sessions.length === 0 || step.do === "create") sessions.push({ session: newSession(), run: 1, history: [] });
      // Half of the steps go to one session, so that its history grows long enough to be folded.
      const model = sessions[which % 2 ? 0 : (which / 2) % sessions.length]!;
      const { session, history } = model;
      const [newest, picked] = [history[0], history[position % history.length]];
      if (step.do === "commit") {
        model.running ??= await world.start({ session, run: model.run, from: newest?.guest, base });
        const guest = step.edits.reduce((guest, edit) => apply(guest, edit, seed++), newest?.guest ?? base);
        history.unshift({
          guest,
          snapshot: await model.running.commit(guest, { cause: step.pauses ? "Pause" : "Rolling" }),
        });
      } else if ((step.do === "fork" || step.do === "rewind") && picked) {
        const into: Modelled = step.do === "fork" ? { session: newSession(), run: 0, history: [] } : model;
        const snapshot = await world.fork(picked.snapshot, into.session, ++into.run, step.diskOnly);
        into.history.unshift({ snapshot, guest: step.diskOnly ? picked.guest.diskOnly() : picked.guest });
        into.running = undefined;
        if (into !== model) sessions.push(into);
      } else if (step.do === "remove" && picked && picked !== newest) {
        await repository.remove(session, picked.snapshot.info.id);
        history.splice(history.indexOf(picked), 1);
      } else if (step.do === "label" && newest) {
        history.unshift({ guest: newest.guest, snapshot: await repository.labelNewest(session, "kept") });
      } else if (step.do === "restart") {
        model.run++;
        model.running = undefined;
      } else if (step.do === "delete") {
        await repository.deleteSession(session);
        sessions.splice(sessions.indexOf(model), 1);
      } else if (step.do === "expire") {
        await world.tidy([session]);
        model.history = history.filter((kept) => kept === newest || kept.snapshot.info.label !== null);
      } else if (step.do === "tidy") await world.tidy();
    }

    await world.tidy();
    await world.expectSound();
    for (const { session, history } of sessions) {
      expect(await world.ids(session)).toEqual(history.map(({ snapshot }) => snapshot.info.id));
      for (const { snapshot, guest } of history) await world.expectRestores(snapshot, guest);
    }
    await world.expectFreedWith(sessions.map(({ session }) => session));
  });
  await fc.assert(property, { seed: 5, numRuns: scaled({ full: 100, quick: 3 }), endOnFailure: true });
}, 1_800_000);
