import { randomUUID } from "node:crypto";
import { z } from "zod";
import { startReplica } from "../../control-plane/controller/cluster/replica.ts";
import { connectNodes } from "../../control-plane/node-connections.ts";
import { defaultOvercommit } from "../../control-plane/placement.ts";
import { openKubernetesStore } from "../../storage/store/kubernetes/kubernetes-store.ts";
import type { RoleContext } from "./context.ts";
import { leastNodeLostSeconds } from "./node-loss.ts";
import { provision } from "./provision.ts";

const ratio = z.coerce.number().positive();

const variables = {
  SPACE_OVERCOMMIT_CPU: ratio.default(defaultOvercommit.cpu),
  SPACE_OVERCOMMIT_MEMORY: ratio.default(defaultOvercommit.memory),
  SPACE_OVERCOMMIT_DISK: ratio.default(defaultOvercommit.disk),
  SPACE_NODE_LOST_SECONDS: z.coerce
    .number()
    .min(leastNodeLostSeconds, `Give at least ${leastNodeLostSeconds}, so that a lost node's credentials have lapsed`)
    .default(40),
};

/** A standby is ready too, or a rolling upgrade would wait for the old leader that it has to replace. */
export async function start(context: RoleContext): Promise<void> {
  const { settings, installation, read, logger, metrics, clock, teardown } = context;
  const set = read(variables);
  const { kubeconfig, defaultIsolation, tenantDefaults, upkeepSeconds } = settings;
  const { namespace, release, podName } = installation;

  const store = await openKubernetesStore({ kubeconfig, logger, clock });
  teardown.add(() => store.close());
  const { tls, blobs, keys } = await provision(context, store);
  const connections = new AbortController();
  teardown.add(() => connections.abort());
  const { nodes } = await connectNodes({ store, tls, signal: connections.signal });

  const replica = startReplica({
    ...{ kubeconfig, namespace, release, logger, metrics, clock, defaultIsolation },
    ...{ blobs, keys, nodes, upkeepSeconds },
    identity: `${podName}_${randomUUID()}`,
    defaultQuotas: tenantDefaults.quotas,
    nodeLostSeconds: set.SPACE_NODE_LOST_SECONDS,
    overcommit: { cpu: set.SPACE_OVERCOMMIT_CPU, memory: set.SPACE_OVERCOMMIT_MEMORY, disk: set.SPACE_OVERCOMMIT_DISK },
  });
  teardown.add(() => replica.stop());
}
