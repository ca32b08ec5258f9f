import { SpaceError } from "../../../resources/errors.ts";
import type { ObjectKey } from "../../../resources/kind.ts";
import { hasEnded, type Sandbox, type SandboxSpec } from "../../../resources/sandbox.ts";
import type { Session } from "../../../resources/session.ts";
import type { Credentials } from "./credentials.ts";
import { canonicalJson, fieldOf } from "./json.ts";
import type { Sandboxes } from "./sandboxes.ts";
import type { SessionObjects } from "./sessions/pursue.ts";
import { isObserved } from "./sessions/verdicts.ts";

const limitMs = 30_000;

type Access = Pick<SandboxSpec, "network" | "credentials">;

/**
 * Patches sandboxes and sessions. A patch that names `network` or `credentials` settles only once no guest has the
 * access of before. That holds even if it changes nothing, so that one which timed out can be sent again.
 */
export class AccessChanges {
  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly sessions: SessionObjects,
    private readonly credentials: Credentials,
  ) {}

  async patchSandbox(key: ObjectKey, patch: unknown, signal: AbortSignal): Promise<Sandbox> {
    const stored = await this.sandboxes.getUnowned(key);
    await this.credentials.checkAdded(stored, patch);
    const written = await this.sandboxes.objects.applyPatch(stored, patch);
    if (!namesAccess(patch) || !written.status.placement) return written;
    const { generation } = written.metadata;
    const applied = await this.untilApplied(written, (sandbox) => hasObserved(sandbox, generation), signal);
    return applied?.metadata.generation === generation ? applied : written;
  }

  async patchSession(key: ObjectKey, patch: unknown, signal: AbortSignal): Promise<Session> {
    const stored = await this.sessions.get(key);
    await this.credentials.checkAdded(stored, patch);
    const written = await this.sessions.applyPatch(stored, patch);
    const sandbox = namesAccess(patch) && (await this.sandboxOf(written, signal));
    if (sandbox) await this.untilApplied(sandbox, (seen) => this.isInStep(seen, sandbox, written), signal);
    return written;
  }

  /** Undefined if it has none, since its next one then begins with the new access. */
  private async sandboxOf(written: Session, signal: AbortSignal): Promise<Sandbox | undefined> {
    let session = written;
    // The controller may be making one from the spec of before.
    if (session.status.phase === "Pending" && !session.status.sandbox && !isObserved(session)) {
      const accept = (seen: Session) => (seen.status.observedGeneration ?? 0) >= written.metadata.generation;
      const outcome = await this.sessions.waitFor(written, { accept, limitMs, signal });
      if (outcome === "gave up") throw notApplied("no controller has seen it");
      if (outcome === "gone") return undefined;
      session = outcome;
    }
    const { metadata, status } = session;
    return status.sandbox && this.sandboxes.objects.find({ namespace: metadata.namespace, name: status.sandbox.name });
  }

  /** `read` came from the store after the patch. A later patch's access will do, since it may be all that the node sees. */
  private isInStep(seen: Sandbox, read: Sandbox, written: Session): boolean {
    const { generation } = seen.metadata;
    if (generation < read.metadata.generation) return false;
    const mirrored = this.sessions.cache.mirror.get(written.metadata);
    const wishes =
      mirrored && mirrored.metadata.generation > written.metadata.generation ? [written, mirrored] : [written];
    const isWished = wishes.some(({ spec }) => accessOf(spec) === accessOf(seen.spec));
    return isWished && (!seen.status.placement || hasObserved(seen, generation));
  }

  /** Undefined if the sandbox has gone. */
  private async untilApplied(sandbox: Sandbox, isApplied: (seen: Sandbox) => boolean, signal: AbortSignal) {
    const { objects } = this.sandboxes;
    const accept = (seen: Sandbox) => hasEnded(seen) || isApplied(seen);
    if (accept(sandbox)) return sandbox;
    const outcome = await objects.waitFor(sandbox, { accept, limitMs, signal });
    if (outcome !== "gave up") return outcome === "gone" ? undefined : outcome;
    const stored = await objects.reread(sandbox);
    if (!stored || accept(stored)) return stored;
    throw notApplied(`the node ${stored.status.placement?.node ?? "that will run it"} has not applied it`);
  }
}

function namesAccess(patch: unknown): boolean {
  return fieldOf(patch, "network") !== undefined || fieldOf(patch, "credentials") !== undefined;
}

function accessOf({ network, credentials }: Access): string {
  return canonicalJson({ network, credentials });
}

function hasObserved({ status }: Sandbox, generation: number): boolean {
  return (status.observedGeneration ?? 0) >= generation;
}

function notApplied(fault: string): SpaceError {
  const risk = "Until then the guest may have its earlier access. Send the request again to wait longer.";
  return new SpaceError("timeout", `The change is stored, but ${fault} within ${limitMs / 1000} s. ${risk}`);
}
