import { isDeepStrictEqual } from "node:util";
import { keyOf, type ObjectKey } from "../../../resources/kind.ts";
import { hasEnded, type Sandbox } from "../../../resources/sandbox.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";

/** The credentials that a sandbox may be lent now, and the node that may be lent them. */
export interface Grant {
  node: string;
  credentials: ObjectKey[];
}

export function grantOf(sandbox: Sandbox | undefined): Grant | undefined {
  const node = sandbox?.status.placement?.node;
  if (!sandbox || node === undefined || hasEnded(sandbox) || sandbox.metadata.deletionTimestamp) return undefined;
  const { namespace } = sandbox.metadata;
  return { node, credentials: [...new Set(sandbox.spec.credentials)].map((name) => ({ namespace, name })) };
}

/** Which credentials are in use, and on which nodes. */
export class Grants {
  /** By tenant, then by the credential's name, then by the sandbox's uid: the node. */
  private readonly users = new Map<string, Map<string, Map<string, string>>>();
  private readonly listeners: ((key: ObjectKey) => void)[] = [];

  constructor(sandboxes: Mirror<Sandbox>) {
    sandboxes.subscribe((_key, current, previous) => {
      const [after, before] = [grantOf(current), grantOf(previous)];
      if (isDeepStrictEqual(after, before) && current?.metadata.uid === previous?.metadata.uid) return;
      const firstUsed = after?.credentials.filter((key) => !this.has(key)) ?? [];
      if (previous && before) for (const key of before.credentials) this.remove(key, previous.metadata.uid);
      if (current && after) for (const key of after.credentials) this.add(key, current.metadata.uid, after.node);
      for (const key of firstUsed) for (const listener of this.listeners) listener(key);
    });
  }

  /** Calls `listener` whenever a credential that had no user gets one. */
  onFirstUse(listener: (key: ObjectKey) => void): void {
    this.listeners.push(listener);
  }

  has({ namespace = "", name }: ObjectKey): boolean {
    return this.users.get(namespace)?.has(name) ?? false;
  }

  nodesOf({ namespace = "", name }: ObjectKey): Set<string> {
    return new Set(this.users.get(namespace)?.get(name)?.values());
  }

  /** How many of a tenant's credentials are in use. */
  countOf(tenant: string): number {
    return this.users.get(tenant)?.size ?? 0;
  }

  /** Each credential in use, as `keyOf` gives it, with each of its nodes. */
  *all(): Generator<{ id: string; node: string }> {
    for (const [namespace, names] of this.users) {
      for (const [name, nodes] of names)
        for (const node of nodes.values()) yield { id: keyOf({ namespace, name }), node };
    }
  }

  private add({ namespace = "", name }: ObjectKey, uid: string, node: string): void {
    const names = this.users.get(namespace) ?? new Map<string, Map<string, string>>();
    this.users.set(namespace, names.set(name, (names.get(name) ?? new Map<string, string>()).set(uid, node)));
  }

  private remove({ namespace = "", name }: ObjectKey, uid: string): void {
    const names = this.users.get(namespace);
    names?.get(name)?.delete(uid);
    if (names?.get(name)?.size === 0) names.delete(name);
    if (names?.size === 0) this.users.delete(namespace);
  }
}
