import { keyOf, type Resource } from "../../resources/kind.ts";
import type { Mirror } from "../../storage/store/mirror.ts";

/** A mirror's objects by something that they share, so that finding them takes no scan. */
export class Groups<R extends Resource> {
  private readonly groups = new Map<string, Map<string, R>>();
  private readonly listeners: ((group: string) => void)[] = [];

  /** `groupOf` gives undefined for an object that is in none. */
  constructor(mirror: Mirror<R>, groupOf: (object: R) => string | undefined) {
    mirror.subscribe((key, current, previous) => {
      const [from, to] = [previous && groupOf(previous), current && groupOf(current)];
      if (from !== undefined && from !== to) this.leave(from, keyOf(key));
      if (!current || to === undefined) return;
      this.groups.set(to, (this.groups.get(to) ?? new Map<string, R>()).set(keyOf(key), current));
      if (from !== to) for (const listener of this.listeners) listener(to);
    });
  }

  has(group: string): boolean {
    return this.groups.has(group);
  }

  sizeOf(group: string): number {
    return this.groups.get(group)?.size ?? 0;
  }

  of(group: string): R[] {
    return [...(this.groups.get(group)?.values() ?? [])];
  }

  /** Calls `listener` for each group that exists now, and then whenever an object joins one. */
  subscribe(listener: (group: string) => void): void {
    this.listeners.push(listener);
    for (const group of this.groups.keys()) listener(group);
  }

  private leave(group: string, id: string): void {
    const members = this.groups.get(group);
    members?.delete(id);
    if (members?.size === 0) this.groups.delete(group);
  }
}
