import { startAgent, type AgentOptions } from "../node/agent/agent.ts";
import type { GuestLocator } from "../protocol/guest.ts";
import { SpaceError } from "../resources/errors.ts";
import type { Settings } from "./settings.ts";
import { startSupervisor } from "./start-supervisor.ts";

/** A supervisor and an agent in this process. It settles once the node is published, and `stop` destroys all of its VMs. */
export async function startNodeRole(
  settings: Settings,
  role: Pick<AgentOptions, "store" | "logger" | "metrics" | "clock">,
) {
  const { machine, supervisor, stop } = await startSupervisor(settings, role.logger);
  if (machine.engines.length === 0) {
    const causes = machine.findings.map(({ topic, detail, remedy = "" }) => `${topic}: ${detail} ${remedy}`);
    throw new SpaceError("setup_failed", `No engine can run here. ${causes.join(" ")}`);
  }
  const agent = await startAgent({ ...role, supervisor, nodeName: settings.nodeName, baseWarmPool: settings.warmPool });

  const guests: GuestLocator = (node, sandboxUid) => {
    if (node === settings.nodeName) return agent.guest(sandboxUid);
    throw new SpaceError("unavailable", `The sandbox runs on node ${node}. Call that node's server.`);
  };
  return { guests, stop: () => agent.stop("destroy").finally(stop) };
}
