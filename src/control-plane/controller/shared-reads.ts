import { keyOf, type Kind, type ObjectKey, type Resource } from "../../resources/kind.ts";
import type { ResourceStore } from "../../storage/store/store.ts";

/**
 * Reads that are as current as the store's own, at less cost in a burst. Those who ask for an object while a read of it
 * is under way share the next one: the read under way may have been answered before they asked.
 */
export class SharedReads<Spec, Status> {
  private readonly underWay = new Map<string, Promise<unknown>>();
  private readonly next = new Map<string, Promise<Resource<Spec, Status> | undefined>>();

  constructor(
    private readonly store: Pick<ResourceStore, "get">,
    private readonly kind: Kind<Spec, Status>,
  ) {}

  get(key: ObjectKey): Promise<Resource<Spec, Status> | undefined> {
    const id = keyOf(key);
    const shared = this.next.get(id) ?? this.underWay.get(id)?.then(() => this.read(key));
    if (!shared) return this.read(key);
    this.next.set(id, shared);
    return shared;
  }

  private read(key: ObjectKey): Promise<Resource<Spec, Status> | undefined> {
    const id = keyOf(key);
    const read = this.store.get(this.kind, key);
    const finish = () => this.underWay.delete(id);
    this.next.delete(id);
    this.underWay.set(id, read.then(finish, finish));
    return read;
  }
}
