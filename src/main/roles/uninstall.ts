import { z } from "zod";
import { uninstall } from "../../control-plane/installation/uninstall/uninstall.ts";
import { openKubernetes } from "../../storage/kubernetes/client.ts";
import { openKubernetesStore } from "../../storage/store/kubernetes/kubernetes-store.ts";
import { oneShot } from "./one-shot.ts";

/** The chart's pre-delete hook. Helm removes nothing if it fails. */
export const start = oneShot(async (context) => {
  const { settings, installation, logger, clock, teardown, leaving } = context;
  const set = context.read({
    SPACE_INSTANCE: z.string(),
    SPACE_END_SANDBOXES: z.stringbool(),
    SPACE_BLOBS_STAY: z.stringbool(),
    SPACE_STEP_SECONDS: z.coerce.number().int().min(1),
  });
  const connection = { kubeconfig: settings.kubeconfig, logger, clock };
  const store = await openKubernetesStore(connection);
  teardown.add(() => store.close());
  const kube = openKubernetes(connection);
  teardown.add(() => kube.close());

  await uninstall({
    kube,
    store,
    namespace: installation.namespace,
    prefix: installation.release,
    instance: set.SPACE_INSTANCE,
    mayEndSandboxes: set.SPACE_END_SANDBOXES,
    blobsStay: set.SPACE_BLOBS_STAY,
    stepSeconds: set.SPACE_STEP_SECONDS,
    clock,
    logger,
    signal: leaving,
  });
});
