import type { Kind, ObjectKey, ObjectMeta, Resource } from "../../resources/kind.ts";

export interface NewResource<Spec> {
  metadata: ObjectKey & Pick<ObjectMeta, "labels" | "annotations" | "finalizers" | "ownerReferences">;
  spec: Spec;
}

export interface ListOptions {
  /** Absent: every namespace. */
  namespace?: string | undefined;
  /** Only objects that carry all of these. */
  labels?: Record<string, string> | undefined;
  limit?: number | undefined;
  /** The `next` of the page before. One that is malformed or too old gives `invalid_request`. */
  after?: string | undefined;
}

export interface Page<R> {
  /** In a stable order: by namespace, then by name. */
  items: R[];
  next: string | undefined;
}

/** A write happens only if the stored object has these. */
export interface Preconditions {
  uid?: string;
  resourceVersion?: string;
}

export type Change<R> =
  /** All that exists now. It replaces whatever the watcher knew. */
  { type: "reset"; items: R[] } | { type: "put"; object: R } | { type: "removed"; object: R };

/**
 * Resources, with the semantics of the Kubernetes API. Reads are current, never cached.
 *
 * Failures are `SpaceError`s: `not_found`, `already_exists`, `conflict` when the given `resourceVersion` or `uid` is
 * not the stored one, `invalid_request` for a change to an immutable field, and `unavailable` for what a retry may mend.
 */
export interface ResourceStore {
  get<Spec, Status>(kind: Kind<Spec, Status>, key: ObjectKey): Promise<Resource<Spec, Status> | undefined>;
  list<Spec, Status>(kind: Kind<Spec, Status>, options?: ListOptions): Promise<Page<Resource<Spec, Status>>>;
  create<Spec, Status>(kind: Kind<Spec, Status>, object: NewResource<Spec>): Promise<Resource<Spec, Status>>;
  /** Writes spec and metadata, never status. Lifting a deleted object's last finalizer removes it. */
  update<Spec, Status>(kind: Kind<Spec, Status>, object: Resource<Spec, Status>): Promise<Resource<Spec, Status>>;
  /** Writes status alone. */
  updateStatus<Spec, Status>(kind: Kind<Spec, Status>, object: Resource<Spec, Status>): Promise<Resource<Spec, Status>>;
  /** Removes the object and then what it owns, or only sets `deletionTimestamp` while finalizers hold it. */
  delete(kind: Kind, key: ObjectKey, only?: Preconditions): Promise<void>;
  /**
   * Every namespace's objects: a `reset`, then each change in order. It mends its own connection, with another `reset`
   * where changes were missed, and ends only when `signal` aborts or the store closes.
   */
  watch<Spec, Status>(kind: Kind<Spec, Status>, signal: AbortSignal): AsyncIterable<Change<Resource<Spec, Status>>>;
  /** Once this has settled, objects can be created in the namespace. */
  ensureNamespace(name: string): Promise<void>;
  close(): Promise<void>;
}
