import type { Logger } from "pino";
import type { Clock } from "../resources/clock.ts";
import { openSqliteStore } from "../storage/store/sqlite/sqlite-store.ts";
import type { ResourceStore } from "../storage/store/store.ts";
import { homeFiles } from "./local/home.ts";
import type { Settings } from "./settings.ts";

export async function openStore(settings: Settings, logger: Logger, clock: Clock): Promise<ResourceStore> {
  if (settings.store === "sqlite") return openSqliteStore(homeFiles(settings.home).store, clock);
  const { openKubernetesStore } = await import("../storage/store/kubernetes/kubernetes-store.ts");
  return openKubernetesStore({ kubeconfig: settings.kubeconfig, logger, clock });
}
