import type { Logger } from "pino";
import { openSecretReader } from "../control-plane/credentials/secret-reader.ts";
import type { Clock } from "../resources/clock.ts";
import { nodeKind } from "../resources/node.ts";
import { openSqliteStore } from "../storage/store/sqlite/sqlite-store.ts";
import type { ResourceStore } from "../storage/store/store.ts";
import { homeFiles } from "./local/home.ts";
import type { Settings } from "./settings.ts";
import type { Teardown } from "./teardown.ts";

export async function openStore(settings: Settings, logger: Logger, clock: Clock): Promise<ResourceStore> {
  if (settings.store === "sqlite") {
    const store = openSqliteStore(homeFiles(settings.home).store, clock);
    await forgetOtherNodes(store, settings.nodeName);
    return store;
  }
  const { openKubernetesStore } = await import("../storage/store/kubernetes/kubernetes-store.ts");
  return openKubernetesStore({ kubeconfig: settings.kubeconfig, logger, clock });
}

/** Where Credentials' Secrets are, if resources are in a cluster. */
export async function openSecrets(
  settings: Settings,
  { logger, clock, teardown }: { logger: Logger; clock: Clock; teardown: Teardown },
) {
  if (settings.store === "sqlite") return undefined;
  const { openKubernetes } = await import("../storage/kubernetes/client.ts");
  const kube = openKubernetes({ kubeconfig: settings.kubeconfig, logger, clock });
  teardown.add(() => kube.close());
  return openSecretReader(kube);
}

/** A home has one node. Any other is this one under an earlier name, and would be given work that nobody does. */
async function forgetOtherNodes(store: ResourceStore, nodeName: string): Promise<void> {
  for (const { metadata } of (await store.list(nodeKind)).items) {
    if (metadata.name !== nodeName) await store.delete(nodeKind, metadata);
  }
}
