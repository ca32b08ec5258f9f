import type { Logger } from "pino";
import type { Registry } from "prom-client";
import type { z } from "zod";
import type { Clock } from "../../resources/clock.ts";
import type { Settings } from "../settings.ts";
import type { Teardown } from "../teardown.ts";

/** What each role of a cluster installation is started with. */
export interface RoleContext {
  settings: Settings;
  /** Of the Helm release. `release` starts the name of each object that the chart makes. */
  installation: { namespace: string; release: string; podName: string };
  /** Parses variables that only this role needs. An empty one counts as unset, and a bad one is named. */
  read: <Shape extends z.ZodRawShape>(shape: Shape) => z.infer<z.ZodObject<Shape>>;
  logger: Logger;
  metrics: Registry;
  clock: Clock;
  teardown: Teardown;
  /** Aborts on a signal or on `leave`. The role stops being ready, and `teardown` runs. */
  leaving: AbortSignal;
  /** Ends the process, as a failure if it is given one. */
  leave: (failure?: Error) => void;
}

export interface Role {
  /** Settles once the role is serving. */
  start(context: RoleContext): Promise<void>;
}
