import type { Server } from "node:http";
import type { Logger } from "pino";
import { Registry } from "prom-client";
import type { ListenAddress } from "../clients/cli/host.ts";
import { buildApi } from "../control-plane/api/server.ts";
import { startController } from "../control-plane/controller/controller.ts";
import type { Clock } from "../resources/clock.ts";
import { SpaceError, toError } from "../resources/errors.ts";
import { openEmbeddedCoordination } from "../storage/coordination/embedded.ts";
import { openRepository } from "../storage/snapshots/open.ts";
import type { ResourceStore } from "../storage/store/store.ts";
import { startNodeRole } from "./node-role.ts";
import { openBlobs, openKeys } from "./open-storage.ts";
import type { Settings } from "./settings.ts";
import type { Teardown } from "./teardown.ts";

export interface Wiring {
  store: ResourceStore;
  logger: Logger;
  clock: Clock;
  /** Gets the stopping of each role as soon as it has started, so that a failed start is undone too. */
  teardown: Teardown;
  leaving: AbortSignal;
}

/** Runs the node, the controller and the API in this process. The API comes last, so what answers is ready. */
export async function startAllRoles(settings: Settings, listen: ListenAddress, wiring: Wiring): Promise<Server> {
  const { store, logger, clock, teardown, leaving } = wiring;
  const { defaultIsolation, tenantDefaults, upkeepSeconds } = settings;
  const metrics = new Registry();
  const forRole = (role: string) => ({ store, metrics, clock, logger: logger.child({ role }) });

  const blobs = await openBlobs(settings);
  teardown.add(() => blobs.close());
  const keys = await openKeys(settings, { store, blobs, clock, logger });

  const { guests, nodes, stop } = await startNodeRole(settings, { ...forRole("node"), blobs });
  teardown.add(stop);

  const controller = await startController({
    ...forRole("controller"),
    ...{ blobs, keys, nodes, defaultIsolation, upkeepSeconds },
    defaultQuotas: tenantDefaults.quotas,
  });
  teardown.add(() => controller.stop());

  const isReady = () => !leaving.aborted;
  const api = await buildApi({
    ...forRole("api"),
    ...{ guests, nodes, repository: openRepository({ blobs, keys: keys.open, clock }) },
    coordination: openEmbeddedCoordination(clock),
    defaultIsolation,
    tenantDefaults,
    isReady,
  });
  teardown.add(() => api.close());
  await api.listen(listen).catch((cause: unknown) => {
    const message = `Cannot listen on ${listen.host}:${listen.port} (${toError(cause).message}). Give another --listen.`;
    throw new SpaceError("setup_failed", message, { cause });
  });
  return api.server;
}
