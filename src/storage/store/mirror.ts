import { SpaceError, toError } from "../../resources/errors.ts";
import { keyOf, type Kind, type ObjectKey, type ObjectMeta } from "../../resources/kind.ts";
import type { Change, ResourceStore } from "./store.ts";

/** `current` is undefined when the object has gone, and `previous` when it is new. A listener must not throw. */
export type Listener<R> = (key: ObjectKey, current: R | undefined, previous: R | undefined) => void;

interface Mirrored {
  metadata: Pick<ObjectMeta, "name" | "namespace" | "uid" | "resourceVersion">;
}

/** An in-memory copy of one kind, which trails the store by the delay of its watch. */
export class Mirror<R extends Mirrored> {
  private readonly objects = new Map<string, R>();
  private readonly listeners = new Set<Listener<R>>();
  private readonly waiters = new Map<string, Set<() => void>>();

  /** Settles once the copy is whole. It follows the store until `signal` aborts. */
  static open<Spec, Status>(store: ResourceStore, kind: Kind<Spec, Status>, signal: AbortSignal) {
    return Mirror.of(store.watch(kind, signal), signal);
  }

  /** The same, for any watch that `signal` ends. */
  static async of<R extends Mirrored>(watch: AsyncIterable<Change<R>>, signal: AbortSignal): Promise<Mirror<R>> {
    const changes = watch[Symbol.asyncIterator]();
    const first = await changes.next();
    if (first.done) {
      signal.throwIfAborted();
      throw new SpaceError("unavailable", "The resource store is closed.");
    }
    const mirror = new Mirror<R>();
    mirror.apply(first.value);
    // Watches mend themselves, so only a bug rejects this. It is left unhandled: a crash is better than a deaf mirror.
    void mirror.follow(changes);
    return mirror;
  }

  get(key: ObjectKey): R | undefined {
    return this.objects.get(keyOf(key));
  }

  values(): IterableIterator<R> {
    return this.objects.values();
  }

  /** Calls `listener` for each object that exists now, and then for each change, until the result is called. */
  subscribe(listener: Listener<R>): () => void {
    this.listeners.add(listener);
    for (const object of this.objects.values()) listener(object.metadata, object, undefined);
    return () => this.listeners.delete(listener);
  }

  /** The first state of an object, present or future, that `accept` takes. Rejects with the reason of an abort. */
  until(key: ObjectKey, accept: (object: R | undefined) => boolean, signal: AbortSignal): Promise<R | undefined> {
    const id = keyOf(key);
    return new Promise((resolve, reject) => {
      const waiters = this.waiters.get(id) ?? new Set();
      const check = () => {
        const object = this.objects.get(id);
        if (accept(object)) resolve(object);
        else if (signal.aborted) reject(toError(signal.reason));
        else return;
        signal.removeEventListener("abort", check);
        waiters.delete(check);
        if (waiters.size === 0) this.waiters.delete(id);
      };
      this.waiters.set(id, waiters.add(check));
      signal.addEventListener("abort", check);
      check();
    });
  }

  private async follow(changes: AsyncIterator<Change<R>>): Promise<void> {
    for (let next = await changes.next(); !next.done; next = await changes.next()) this.apply(next.value);
  }

  private apply(change: Change<R>): void {
    if (change.type !== "reset") {
      this.set(change.object.metadata, change.type === "put" ? change.object : undefined);
      return;
    }
    // By uid, so that an object which was replaced while the watch was away is seen to go before its successor comes.
    const present = new Set(change.items.map(({ metadata }) => metadata.uid));
    for (const { metadata } of this.objects.values()) if (!present.has(metadata.uid)) this.set(metadata, undefined);
    for (const object of change.items) this.set(object.metadata, object);
  }

  private set(key: ObjectKey, current: R | undefined): void {
    const id = keyOf(key);
    const previous = this.objects.get(id);
    if (previous?.metadata.resourceVersion === current?.metadata.resourceVersion) return;
    if (current) this.objects.set(id, current);
    else this.objects.delete(id);
    for (const listener of [...this.listeners]) listener(key, current, previous);
    for (const check of this.waiters.get(id) ?? []) check();
  }
}
