import type { Logger } from "pino";
import { startAgent, type AgentOptions } from "../node/agent/agent.ts";
import { architecture, measureCapacity } from "../node/host/capacity.ts";
import { TemplateSnapshots } from "../node/pool/template-snapshots.ts";
import type { GuestLocator } from "../protocol/guest.ts";
import { SpaceError } from "../resources/errors.ts";
import type { Progress } from "../resources/progress.ts";
import { inspectMachine } from "./machine.ts";
import type { Settings } from "./settings.ts";

/** Runs this machine as a node. It settles once the node is published, and `stop` destroys all of its VMs. */
export async function startNodeRole(
  settings: Settings,
  role: Pick<AgentOptions, "store" | "logger" | "metrics" | "clock">,
) {
  const { logger, clock } = role;
  const { artifacts, workspaces, images, engines, findings } = await inspectMachine(settings, logProgress(logger));
  if (engines.length === 0) {
    const problems = findings.filter(({ verdict }) => verdict === "problem");
    const causes = problems.map(({ topic, detail, remedy = "" }) => `${topic}: ${detail} ${remedy}`);
    throw new SpaceError("setup_failed", `No engine can run here. ${causes.join(" ")}`);
  }
  for (const { topic, verdict, detail } of findings) logger[verdict === "ok" ? "info" : "warn"]({ topic }, detail);

  const removeLeftovers = await workspaces.findLeftovers();
  const removing = removeLeftovers().catch((err: unknown) => logger.error({ err }, "could not remove leftover VMs"));
  const agent = await startAgent({
    ...role,
    nodeName: settings.nodeName,
    architecture,
    capacity: await measureCapacity(workspaces.root),
    engines,
    snapshots: new TemplateSnapshots(artifacts, images, clock),
    baseWarmPool: settings.warmPool,
  });

  const guests: GuestLocator = (node, sandboxUid) => {
    if (node === settings.nodeName) return agent.guest(sandboxUid);
    throw new SpaceError("unavailable", `The sandbox runs on node ${node}. Call that node's server.`);
  };
  return {
    guests,
    async stop() {
      await Promise.all([agent.stop(), removing]);
    },
  };
}

function logProgress(logger: Logger): Progress {
  return {
    say: (line) => logger.info(line),
    step(title, work) {
      logger.info(title);
      return work((line) => logger.debug(line));
    },
  };
}
