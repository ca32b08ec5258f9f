import type { Finding } from "../../resources/progress.ts";
import type { Artifacts } from "../images/artifacts.ts";
import type { Engine } from "./engine.ts";
import type { Workspaces } from "./workspaces.ts";

/** What an engine is given to find out whether it can run here. */
export interface Host {
  hasKvm: boolean;
  workspaces: Workspaces;
  artifacts: Artifacts;
  packageRoot: string;
}

/** The engine if it works here, and either way what `space doctor` should say of it. */
export interface Detection {
  engine?: Engine;
  finding: Finding;
}
