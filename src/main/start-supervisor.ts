import type { Logger } from "pino";
import { architecture, measureCapacity } from "../node/host/capacity.ts";
import { LocalSupervisor } from "../node/supervisor/local-supervisor.ts";
import { Templates } from "../node/supervisor/templates.ts";
import type { Progress } from "../resources/progress.ts";
import { inspectMachine } from "./machine.ts";
import type { Settings } from "./settings.ts";

/** Finds the machine's engines, and clears away what an earlier supervisor of this home left, without waiting for that. */
export async function startSupervisor(settings: Settings, logger: Logger) {
  const machine = await inspectMachine(settings, logProgress(logger));
  const { artifacts, workspaces, images, engines, findings } = machine;
  for (const { topic, verdict, detail, remedy } of findings)
    logger[verdict === "ok" ? "info" : "warn"]({ topic, remedy }, detail);

  const removeLeftovers = await workspaces.findLeftovers();
  const removing = removeLeftovers().catch((err: unknown) => logger.error({ err }, "could not remove leftover VMs"));
  const templates = new Templates(artifacts, images, engines);
  const capacity = await measureCapacity(workspaces.root);
  const supervisor = new LocalSupervisor(templates, {
    architecture,
    capacity,
    engines: engines.map(({ offer }) => offer),
  });
  return { machine, templates, supervisor, stop: () => Promise.all([supervisor.close(), removing]) };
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
