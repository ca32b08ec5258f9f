import { keyOf } from "../../../resources/kind.ts";
import type { Session } from "../../../resources/session.ts";
import type { WorkQueue } from "../../../storage/store/work-queue.ts";
import { Groups } from "../groups.ts";
import { isCordoned } from "../nodes.ts";
import { byAge } from "../quotas.ts";
import type { World } from "../world.ts";
import { isForkDue } from "./wishes.ts";

/** Queues each session whenever something changes that its next step or its status depends on. */
export function queueOnChanges(world: World, queue: WorkQueue): void {
  const { sessions, sandboxes, tenants, nodes, keys, holdings } = world;
  const groupBy = (groupOf: (session: Session) => string | undefined) => {
    const groups = new Groups(sessions, groupOf);
    return (group = "") => {
      for (const { metadata } of groups.of(group).sort(byAge)) queue.add(metadata);
    };
  };
  const queueTenant = groupBy(({ metadata }) => metadata.namespace);
  const queueUnadmitted = groupBy(({ metadata, status }) =>
    status.timeline === undefined ? metadata.namespace : undefined,
  );
  const queueOnNode = groupBy(({ status }) => status.sandbox && status.placement?.node);
  const queueForksOf = groupBy((session) =>
    isForkDue(session) ? keyOf({ ...session.metadata, name: session.spec.from?.session ?? "" }) : undefined,
  );

  // A new leader would otherwise admit in the order of names.
  for (const { metadata } of [...sessions.values()].sort(byAge)) queue.add(metadata);
  sessions.subscribe((key, current) => {
    queue.add(key);
    queueForksOf(keyOf(key));
    if (!current) queueUnadmitted(key.namespace);
  });
  sandboxes.subscribe(({ namespace }, current, previous) => {
    const binding = (current ?? previous)?.spec.session;
    if (binding) queue.add({ namespace, name: binding.name });
  });
  tenants.subscribe(({ name }, current, previous) => {
    if (current?.metadata.generation !== previous?.metadata.generation) queueUnadmitted(name);
  });
  nodes.subscribe(({ name }, current, previous) => {
    if (isCordoned(current) && !isCordoned(previous)) queueOnNode(name);
  });
  keys.subscribe(queueTenant);
  holdings.subscribe(queueTenant);
}
