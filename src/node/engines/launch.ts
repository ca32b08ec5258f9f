import { SpaceError, toError } from "../../resources/errors.ts";
import type { Machine } from "./engine.ts";
import { withConsole, type VmmProcess } from "./vmm-process.ts";
import type { Workspace, Workspaces } from "./workspaces.ts";

export interface LaunchSteps {
  spawn(workspace: Workspace): Promise<VmmProcess>;
  /** Must fail if the VMM exits. */
  connect(vmm: VmmProcess, workspace: Workspace): Promise<Machine>;
}

const launchTimeoutMs = 60_000;

/** Starts a machine as `Engine` promises: if a step fails or hangs, the error says why, and nothing is left. */
export async function launch(workspaces: Workspaces, steps: LaunchSteps): Promise<Machine> {
  let workspace: Workspace | undefined;
  let vmm: VmmProcess | undefined;
  let hung: string | undefined;
  const deadline = setTimeout(() => {
    hung = `The VMM did not answer within ${launchTimeoutMs / 1000} s.`;
    void vmm?.kill();
  }, launchTimeoutMs);
  try {
    workspace = await workspaces.create();
    vmm = await steps.spawn(workspace);
    if (hung) throw new Error(hung);
    return await steps.connect(vmm, workspace);
  } catch (cause) {
    await vmm?.kill();
    await workspace?.remove();
    const message = `The VM did not start. ${hung ?? toError(cause).message}`;
    throw new SpaceError("start_failed", withConsole(message, vmm?.consoleTail() ?? ""), { cause });
  } finally {
    clearTimeout(deadline);
  }
}
