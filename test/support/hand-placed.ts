import type { EngineOffer } from "../../src/resources/isolation.ts";
import { SandboxSpec, sandboxKind, transition, vmFinalizer } from "../../src/resources/sandbox.ts";
import { sizeFor } from "../../src/resources/size.ts";
import type { ResourceStore } from "../../src/storage/store/store.ts";

/** Creates a sandbox and places it as a controller would, for tests of a node alone. */
export async function placeByHand(store: ResourceStore, node: string, offer: EngineOffer, name: string, spec = {}) {
  const metadata = { namespace: "default", name, finalizers: [vmFinalizer] };
  const sandbox = await store.create(sandboxKind, { metadata, spec: SandboxSpec.parse(spec) });
  const placement = { node, engine: offer.name, isolation: offer.isolation };
  const placed = transition(sandbox, { reason: "Scheduled", message: "", placement, size: sizeFor() }, Date.now());
  return (await store.updateStatus(sandboxKind, placed)).metadata;
}
