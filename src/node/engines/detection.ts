import type { Finding } from "../../resources/progress.ts";
import type { Mount } from "../host/mounts.ts";
import type { Cgroups } from "./cgroups.ts";
import type { Engine } from "./engine.ts";
import type { HostTools } from "./host-tools.ts";
import type { Workspaces } from "./workspaces.ts";

/** What an engine is given to find out whether it can run here. */
export interface Host {
  hasKvm: boolean;
  isRoot: boolean;
  mounts: Mount[];
  cgroups: Cgroups | undefined;
  workspaces: Workspaces;
  tools: HostTools;
}

/** The engine if it works here, and either way what `space doctor` should say of it. */
export interface Detection {
  engine?: Engine;
  findings: Finding[];
}
