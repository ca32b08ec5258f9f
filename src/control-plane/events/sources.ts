import type { Logger } from "pino";
import type { NodeLocator } from "../../protocol/node-control.ts";
import type { Clock } from "../../resources/clock.ts";
import type { SandboxNode } from "../../resources/node.ts";
import type { Sandbox } from "../../resources/sandbox.ts";
import type { Session } from "../../resources/session.ts";
import type { Mirror } from "../../storage/store/mirror.ts";
import type { EventLog } from "./event-log.ts";

/** Where events come from, and where they go. */
export interface EventSources {
  events: EventLog;
  sessions: Mirror<Session>;
  sandboxes: Mirror<Sandbox>;
  nodes: Mirror<SandboxNode>;
  control: NodeLocator;
  clock: Clock;
  logger: Logger;
  signal: AbortSignal;
}
