import type { Guest, GuestLocator } from "../../../protocol/guest.ts";
import type { ObjectKey } from "../../../resources/kind.ts";
import { hasEnded, type Sandbox, type SandboxSpec, type SandboxStatus } from "../../../resources/sandbox.ts";
import type { Admission } from "./admission.ts";
import type { Body, Collection } from "./collection.ts";
import { isHeld, isPastStart, notRunning, whyNotStarted } from "./start.ts";

/** How long a sandbox may stay unplaced. Room is often being freed, or the controller has yet to see a new template. */
const placementGraceMs = 2000;
/** The first start of a template or a size includes a boot. */
const startWaitMs = 5 * 60_000;

export interface CreateSandbox {
  idempotencyKey?: string | undefined;
  wait: boolean;
  signal: AbortSignal;
}

export class Sandboxes {
  constructor(
    readonly objects: Collection<SandboxSpec, SandboxStatus>,
    private readonly admission: Admission,
    private readonly guests: GuestLocator,
  ) {}

  /** With `wait`, settles once the sandbox runs or its command has ended. A create that fails leaves nothing. */
  async create(tenant: string, body: Body<SandboxSpec>, { idempotencyKey, wait, signal }: CreateSandbox) {
    const admit = () => this.admission.check(tenant, body);
    const created = await this.objects.create(tenant, body, { idempotencyKey, admit });
    // A replay may find a sandbox that started well and has failed since.
    if (!wait || (hasEnded(created) && created.status.reason !== "StartFailed")) return created;

    const sandbox = await this.waitForStart(created, signal);
    const failure = whyNotStarted(sandbox);
    if (sandbox && !failure && !signal.aborted) return sandbox;
    // A caller that hung up can find its sandbox again only through its key.
    const mayReturn = signal.aborted && idempotencyKey !== undefined;
    if (sandbox && !mayReturn) await this.objects.delete(sandbox, signal);
    throw signal.aborted ? signal.reason : failure;
  }

  /** The inside of a running sandbox. */
  async guest(key: ObjectKey): Promise<Guest> {
    const cached = this.objects.cached(key);
    const sandbox = cached && nodeRunning(cached) ? cached : await this.objects.get(key);
    const node = nodeRunning(sandbox);
    if (node === undefined) throw notRunning(sandbox);
    return this.guests(node, sandbox.metadata.uid);
  }

  /** The sandbox as it is when there is no more reason to wait, or undefined if it has gone. */
  private async waitForStart(created: Sandbox, signal: AbortSignal): Promise<Sandbox | undefined> {
    const stages = [
      { accept: isPastStart, limitMs: placementGraceMs },
      {
        accept: (sandbox: Sandbox) => isPastStart(sandbox) || isHeld(sandbox),
        limitMs: startWaitMs - placementGraceMs,
      },
    ];
    let sandbox = created;
    for (const stage of stages) {
      if (stage.accept(sandbox)) break;
      const outcome = await this.objects.waitFor(sandbox, { ...stage, signal });
      if (outcome !== "gave up") return outcome === "gone" ? undefined : outcome;
      const stored = await this.objects.find(created.metadata);
      if (stored?.metadata.uid !== created.metadata.uid) return undefined;
      sandbox = stored;
    }
    return sandbox;
  }
}

function nodeRunning({ metadata, status }: Sandbox): string | undefined {
  return status.phase === "Running" && !metadata.deletionTimestamp ? status.placement?.node : undefined;
}
