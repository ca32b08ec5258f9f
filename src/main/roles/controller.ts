import { randomUUID } from "node:crypto";
import { z } from "zod";
import { startReplica } from "../../control-plane/controller/cluster/replica.ts";
import { openSecretReader } from "../../control-plane/credentials/secret-reader.ts";
import { openEventLog } from "../../control-plane/events/event-log.ts";
import { connectNodes } from "../../control-plane/node-connections.ts";
import { defaultOvercommit } from "../../control-plane/placement.ts";
import { openKubernetesStore } from "../../storage/store/kubernetes/kubernetes-store.ts";
import { outboundOf } from "../open-outbound.ts";
import type { RoleContext } from "./context.ts";
import { openCoordination } from "./coordination.ts";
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
  const outbound = await outboundOf(settings);
  const { kube, tls, authority, signingKey, redisPassword, blobs, keys } = await provision(context, store);
  const events = openEventLog(await openCoordination(context, redisPassword), logger);
  const connections = new AbortController();
  teardown.add(() => connections.abort());
  const { nodes } = await connectNodes({ store, tls, signal: connections.signal });

  const replica = startReplica({
    ...{ kubeconfig, namespace, release, logger, metrics, clock, defaultIsolation },
    ...{ blobs, keys, nodes, upkeepSeconds, authority, signingKey, events, outbound },
    secrets: openSecretReader(kube),
    publicUrl: () => settings.publicUrl,
    identity: `${podName}_${randomUUID()}`,
    defaultQuotas: tenantDefaults.quotas,
    nodeLostSeconds: set.SPACE_NODE_LOST_SECONDS,
    overcommit: { cpu: set.SPACE_OVERCOMMIT_CPU, memory: set.SPACE_OVERCOMMIT_MEMORY, disk: set.SPACE_OVERCOMMIT_DISK },
  });
  teardown.add(() => replica.stop());
}
