import { isDeepStrictEqual } from "node:util";
import { keyOf, type ObjectKey } from "../../resources/kind.ts";
import { sandboxKind, transition, type Sandbox, type Transition } from "../../resources/sandbox.ts";
import { sizeFor } from "../../resources/size.ts";
import { resolveTemplate, templateKind, type Template } from "../../resources/template.ts";
import { place } from "../placement.ts";
import { Ledger } from "./ledger.ts";
import type { World } from "./world.ts";

/** Places sandboxes, and has those that must wait tried again when their chances change. */
export class Scheduler {
  private readonly ledger = new Ledger();
  /** In order of arrival, so that room goes to the sandbox that has waited longest. */
  private readonly unplaced = new Map<string, ObjectKey>();

  constructor(
    private readonly world: World,
    retry: (key: ObjectKey) => void,
  ) {
    const retryUnplaced = () => this.unplaced.forEach((key) => retry(key));
    world.nodes.subscribe(retryUnplaced);
    world.templates.subscribe(retryUnplaced);
    world.sandboxes.subscribe((key, sandbox) => {
      if (sandbox && !sandbox.status.placement) this.unplaced.set(keyOf(key), key);
      else this.unplaced.delete(keyOf(key));
      if (this.ledger.record(key, sandbox)) retryUnplaced();
    });
  }

  /** Writes the placement, or else why there is none. `sandbox` is the mirror's. */
  async schedule(sandbox: Sandbox): Promise<void> {
    const { store, sandboxes, clock } = this.world;
    const template = await this.templateOf(sandbox);
    // Only a version that the mirror has yet to show can settle a ledger entry.
    if (sandboxes.get(sandbox.metadata) !== sandbox) return;

    // A placement whose write failed is repeated as it was, since that write may still land.
    const next = this.ledger.get(sandbox.metadata) ?? transition(sandbox, this.decide(sandbox, template), clock.now());
    if (isDeepStrictEqual(next.status, sandbox.status)) return;
    this.ledger.record(sandbox.metadata, next);
    await store.updateStatus(sandboxKind, next);
  }

  private async templateOf({ metadata, spec, status }: Sandbox): Promise<Template | undefined> {
    const key = { namespace: metadata.namespace, name: spec.template };
    // A template written just before a new sandbox may not be mirrored yet. Later tries are many, and must be cheap.
    return status.reason === undefined ? this.world.store.get(templateKind, key) : this.world.templates.get(key);
  }

  private decide({ spec }: Sandbox, stored: Template | undefined): Transition {
    const { nodes, defaultIsolation, overcommit } = this.world;
    const template = resolveTemplate(spec.template, stored);
    if (!template) {
      const message = `There is no SandboxTemplate ${spec.template} in this namespace. Create it, and this sandbox starts.`;
      return { reason: "TemplateNotFound", message };
    }
    const size = sizeFor(spec.resources, template.resources);
    const need = { size, isolation: spec.isolation ?? defaultIsolation, engine: spec.engine };
    const decision = place(need, nodes.values(), { promisedOn: (node) => this.ledger.promisedOn(node), overcommit });
    return decision.reason === "Scheduled" ? { ...decision, size } : decision;
  }
}
