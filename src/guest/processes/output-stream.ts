import type { OutputEvent } from "../../protocol/guest.ts";
import { Wakeup } from "../wakeup.ts";
import type { Child, OutputSink } from "./child.ts";

/** Starts a child at the pace of its one reader, so that next to none of its output is held. An abort kills it. */
export function streamChild(spawn: (sink: OutputSink) => Child, signal: AbortSignal) {
  const pending: OutputEvent[] = [];
  const changed = new Wakeup();
  const child = spawn((type, data) => {
    pending.push({ type, data });
    changed.notify();
    return false;
  });
  void Promise.allSettled([child.exitOrKill(signal)]).then(() => changed.notify());

  async function* events(): AsyncGenerator<OutputEvent> {
    for (;;) {
      while (pending.length > 0) yield* pending.splice(0);
      if (child.exit) break;
      child.resume();
      await changed.wait(signal);
    }
    yield { type: "exit", ...child.exit };
  }
  return { child, events: events() };
}
