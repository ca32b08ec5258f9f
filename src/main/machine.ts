import { join } from "node:path";
import { checkKvm } from "../node/engines/kvm.ts";
import { detectQemu } from "../node/engines/qemu/detect.ts";
import { Workspaces } from "../node/engines/workspaces.ts";
import { Artifacts } from "../node/images/artifacts.ts";
import { planImages } from "../node/images/guest-images.ts";
import type { Progress } from "../resources/progress.ts";
import type { Settings } from "./settings.ts";

/** What this machine has for running guests. Looking builds and installs nothing. */
export async function inspectMachine(settings: Settings, progress: Progress) {
  const artifacts = new Artifacts(settings.cache, progress);
  const workspaces = new Workspaces(join(settings.home, "machines"));
  const kvm = checkKvm(settings.mayUseKvm);
  const host = { hasKvm: kvm.verdict === "ok", workspaces, artifacts, packageRoot: settings.packageRoot };
  const [{ images }, ...detections] = await Promise.all([planImages(artifacts, settings), detectQemu(host)]);
  return {
    artifacts,
    workspaces,
    images,
    engines: detections.flatMap(({ engine }) => engine ?? []),
    findings: [kvm, ...detections.map(({ finding }) => finding)],
  };
}

export const noProgress: Progress = { step: (_title, work) => work(() => undefined), say: () => undefined };
