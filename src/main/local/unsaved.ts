import { sandboxKind } from "../../resources/sandbox.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

/** Once a node has stopped: the sessions whose VMs it had to destroy with no last snapshot. */
export async function findUnsavedSessions(store: ResourceStore, nodeName: string): Promise<string[]> {
  return (await store.list(sandboxKind)).items.flatMap(({ spec: { session }, status: { placement, reason } }) =>
    session && placement?.node === nodeName && reason === "NodeRestarted" ? [session.name] : [],
  );
}
