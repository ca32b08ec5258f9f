import { sandboxKind } from "../../../resources/sandbox.ts";
import type { Session } from "../../../resources/session.ts";
import type { World } from "../world.ts";
import { inStep } from "./binding.ts";
import { closeRun } from "./endings.ts";
import { fork } from "./fork.ts";
import { addFinalizer, deleteSandboxes, expire, release } from "./lifetime.ts";
import type { Facts, Step } from "./next-step.ts";
import { aim, checkRewind, rewind } from "./rewind.ts";
import { start } from "./start.ts";
import type { Outcome } from "./status.ts";
import { giveUpSuspending, suspend } from "./suspend.ts";

/** Does a step. One that gives no outcome has made its write, and leaves the session's status to the step after. */
export async function take(step: Step, world: World, session: Session, facts: Facts): Promise<Outcome | undefined> {
  switch (step.do) {
    case "nothing":
      return;
    case "report":
      return {};
    case "addFinalizer":
      await addFinalizer(world, session);
      return;
    case "expire":
      await expire(world, session);
      return;
    case "release":
      await release(world, session);
      return;
    case "fork":
      return fork(world, session);
    case "checkRewind":
      return checkRewind(world, session);
    case "aim":
      return aim(world, session);
    case "rewind":
      return rewind(world, session);
    case "start":
      return start(world, session);
    case "closeRun":
      return closeRun(world, session, facts.sandbox);
    case "suspend":
      return suspend(session);
    case "giveUpSuspending":
      return giveUpSuspending(session, facts.sandbox, facts.nowMs);
    case "alignSandbox":
      await world.store.update(sandboxKind, inStep(step.sandbox, session));
      return;
    case "deleteSandbox":
      await deleteSandboxes(world, [step.sandbox]);
      return;
  }
}

/** Whether the step needs the blob store or the key. The session has no VM then, and its status says what is in the way. */
export function needsStorage(step: Step): boolean {
  return ["fork", "rewind", "start", "closeRun", "release"].includes(step.do);
}

/** Until the key's first check, these could only guess. */
export function needsKey(step: Step): boolean {
  return ["fork", "checkRewind", "aim", "rewind", "start"].includes(step.do);
}
