import { collectFromNodes } from "./collector.ts";
import { reportLifecycles } from "./lifecycle.ts";
import type { EventSources } from "./sources.ts";

/** Fills the event log until `signal` aborts. Only the leading controller runs it. */
export function startEvents(sources: EventSources): void {
  reportLifecycles(sources);
  collectFromNodes(sources);
}
