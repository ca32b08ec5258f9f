import type { ObjectKey } from "../../../resources/kind.ts";
import type { Session } from "../../../resources/session.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";

/** The sessions that count against each tenant's quota. One counts from the decision to admit it until it is gone. */
export class Admissions {
  private readonly byTenant = new Map<string, Set<string>>();

  constructor(private readonly sessions: Mirror<Session>) {
    sessions.subscribe((key, current, previous) => {
      if (previous && previous.metadata.uid !== current?.metadata.uid) this.release(key, previous.metadata.uid);
      // Every status that is written after admission has a timeline.
      if (current?.status.timeline !== undefined) this.add(current);
    });
  }

  heldBy(tenant: string): number {
    return this.byTenant.get(tenant)?.size ?? 0;
  }

  has({ metadata: { namespace = "", uid } }: Session): boolean {
    return this.byTenant.get(namespace)?.has(uid) ?? false;
  }

  /** Decides and counts in one go, which is what admits sessions one at a time. */
  admit(session: Session, quota = Infinity): boolean {
    const { metadata } = session;
    // Nothing would release one that has gone meanwhile.
    if (this.sessions.get(metadata)?.metadata.uid !== metadata.uid) return false;
    if (this.heldBy(metadata.namespace ?? "") < quota) this.add(session);
    return this.has(session);
  }

  private add({ metadata: { namespace = "", uid } }: Session): void {
    this.byTenant.set(namespace, (this.byTenant.get(namespace) ?? new Set<string>()).add(uid));
  }

  private release({ namespace = "" }: ObjectKey, uid: string): void {
    this.byTenant.get(namespace)?.delete(uid);
    if (this.heldBy(namespace) === 0) this.byTenant.delete(namespace);
  }
}
