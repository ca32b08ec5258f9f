import type { Progress } from "../../resources/progress.ts";
import type { SpaceClient } from "../sdk/client.ts";
import type { Host } from "./host.ts";

/** What each command is given. */
export interface Context {
  readonly host: Host;
  readonly progress: Progress;
  /** It may set up the machine and start a server, so a command checks its own input first. */
  connect(): Promise<SpaceClient>;
  /** What the process exits with, unless the command throws. */
  exitCode: number;
}
