import { randomUUID } from "node:crypto";
import { z } from "zod";
import { startReplica } from "../../control-plane/controller/cluster/replica.ts";
import { ensureSecrets, SecretSuffix } from "../../control-plane/installation/secrets.ts";
import { defaultOvercommit } from "../../control-plane/placement.ts";
import { openKubernetes } from "../../storage/kubernetes/client.ts";
import { nodeRenewalSeconds } from "../../storage/kubernetes/node-lease.ts";
import type { RoleContext } from "./context.ts";

const ratio = z.coerce.number().positive();

const variables = {
  SPACE_OVERCOMMIT_CPU: ratio.default(defaultOvercommit.cpu),
  SPACE_OVERCOMMIT_MEMORY: ratio.default(defaultOvercommit.memory),
  SPACE_OVERCOMMIT_DISK: ratio.default(defaultOvercommit.disk),
  // One missed renewal must not lose a node.
  SPACE_NODE_LOST_SECONDS: z.coerce
    .number()
    .min(3 * nodeRenewalSeconds)
    .default(40),
  SPACE_GENERATE: z
    .string()
    .transform((list) => list.split(","))
    .pipe(z.array(SecretSuffix))
    .default([]),
};

/** A standby is ready too, or a rolling upgrade would wait for the old leader that it has to replace. */
export async function start({ settings, installation, read, logger, metrics, clock, teardown }: RoleContext) {
  const set = read(variables);
  const { kubeconfig, defaultIsolation, tenantDefaults } = settings;
  const { namespace, release, podName } = installation;

  const kube = openKubernetes({ kubeconfig, logger, clock });
  await ensureSecrets({ kube, namespace, prefix: release, wanted: set.SPACE_GENERATE, clock, logger }).finally(() =>
    kube.close(),
  );

  const replica = startReplica({
    ...{ kubeconfig, namespace, release, logger, metrics, clock, defaultIsolation },
    identity: `${podName}_${randomUUID()}`,
    defaultQuotas: tenantDefaults.quotas,
    nodeLostSeconds: set.SPACE_NODE_LOST_SECONDS,
    overcommit: { cpu: set.SPACE_OVERCOMMIT_CPU, memory: set.SPACE_OVERCOMMIT_MEMORY, disk: set.SPACE_OVERCOMMIT_DISK },
  });
  teardown.add(() => replica.stop());
}
