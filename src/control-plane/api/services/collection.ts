import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import type { Clock } from "../../../resources/clock.ts";
import { hasCode, SpaceError } from "../../../resources/errors.ts";
import type { Kind, ObjectKey, Resource } from "../../../resources/kind.ts";
import type { Labels } from "../../../resources/labels.ts";
import type { Mirror } from "../../../storage/store/mirror.ts";
import type { ListOptions, Page, ResourceStore } from "../../../storage/store/store.ts";
import { generateName, hasSameKey, receiptFor, requireSameBody, type Receipt } from "./idempotency.ts";
import { fieldOf, mergePatch } from "./json.ts";
import { fieldError, fieldErrors, validate } from "./validation.ts";
import { waitFor, type Wait } from "./waiting.ts";

const deleteWaitMs = 30_000;
const patchAttempts = 10;

export type Body<Spec> = Spec & { name?: string | undefined; labels?: Labels | undefined };

export interface CollectionOptions<Spec, Status> {
  kind: Kind<Spec, Status>;
  /** What messages call one, and how generated names begin. */
  noun: string;
  body: z.ZodType<Body<Spec>>;
  finalizers?: string[];
  store: ResourceStore;
  mirror: Mirror<Resource<Spec, Status>>;
  clock: Clock;
}

export interface CreateOptions {
  idempotencyKey?: string | undefined;
  /** Refuses the object by throwing. It has no say over a replay, which was admitted once already. */
  admit?: () => Promise<void>;
}

/** What the API does alike for every kind that a tenant owns. */
export class Collection<Spec extends object, Status> {
  constructor(private readonly options: CollectionOptions<Spec, Status>) {}

  /** Possibly out of date, and free. */
  cached(key: ObjectKey): Resource<Spec, Status> | undefined {
    return this.options.mirror.get(key);
  }

  find({ namespace, name }: ObjectKey): Promise<Resource<Spec, Status> | undefined> {
    return this.options.store.get(this.options.kind, { namespace, name });
  }

  async get(key: ObjectKey): Promise<Resource<Spec, Status>> {
    const object = await this.find(key);
    if (object) return object;
    throw new SpaceError(
      "not_found",
      `There is no ${this.options.noun} named ${key.name}. List them to see which exist.`,
    );
  }

  list(tenant: string, options: ListOptions): Promise<Page<Resource<Spec, Status>>> {
    return this.options.store.list(this.options.kind, { ...options, namespace: tenant });
  }

  waitFor(object: Resource<Spec, Status>, wait: Wait<Resource<Spec, Status>>) {
    return waitFor(this.options.mirror, this.options.clock, object, wait);
  }

  async create(tenant: string, body: Body<Spec>, { idempotencyKey, admit }: CreateOptions) {
    const { store, kind, noun, finalizers } = this.options;
    const receipt = idempotencyKey === undefined ? undefined : receiptFor(tenant, idempotencyKey, body);
    const { name = generateName(noun, receipt), labels, ...fields } = body;
    const key = { namespace: tenant, name };

    const known = receipt && (await this.replay(this.cachedWith(tenant, receipt), receipt));
    if (known) return known;
    try {
      await admit?.();
      const metadata = { ...key, labels, annotations: receipt, finalizers };
      return await store.create(kind, { metadata, spec: kind.spec.parse(fields) });
    } catch (error) {
      const earlier = receipt && (await this.replay(key, receipt));
      if (earlier) return earlier;
      if (!hasCode(error, "already_exists")) throw error;
      throw fieldError("already_exists", "name", `A ${noun} named ${name} exists. Delete it, or choose another name.`);
    }
  }

  /** Applies a JSON Merge Patch to the object as a create body would spell it. */
  async patch(key: ObjectKey, patch: unknown): Promise<Resource<Spec, Status>> {
    for (let attempt = 1; ; attempt++) {
      const next = this.patched(await this.get(key), patch);
      try {
        return await this.options.store.update(this.options.kind, next);
      } catch (error) {
        if (attempt === patchAttempts || !hasCode(error, "conflict")) throw error;
      }
    }
  }

  /** Says whether the object has gone, after waiting a while for its finalizers. */
  async delete(object: Resource<Spec, Status>, signal: AbortSignal): Promise<boolean> {
    const { namespace, name, uid } = object.metadata;
    // Listening starts first, so that the removal cannot slip past.
    const outcome = this.waitFor(object, { accept: () => false, limitMs: deleteWaitMs, signal });
    try {
      await this.options.store.delete(this.options.kind, { namespace, name }, { uid });
    } catch (error) {
      if (hasCode(error, "not_found", "conflict")) return true;
      throw error;
    }
    return (await outcome) === "gone" || (await this.find(object.metadata))?.metadata.uid !== uid;
  }

  /** A body may choose its own name, so the name alone cannot show that a key has been used. */
  private cachedWith(tenant: string, receipt: Receipt): ObjectKey | undefined {
    for (const { metadata } of this.options.mirror.values()) {
      if (metadata.namespace === tenant && hasSameKey(metadata, receipt)) return metadata;
    }
    return undefined;
  }

  private async replay(key: ObjectKey | undefined, receipt: Receipt) {
    const earlier = key && (await this.find(key));
    if (!earlier || !hasSameKey(earlier.metadata, receipt)) return undefined;
    requireSameBody(earlier.metadata, receipt);
    this.requireUndeleted(earlier);
    return earlier;
  }

  private patched(object: Resource<Spec, Status>, patch: unknown): Resource<Spec, Status> {
    const { kind, noun, body } = this.options;
    this.requireUndeleted(object);
    const before = { name: object.metadata.name, labels: object.metadata.labels, ...object.spec };
    const after = validate(body, mergePatch(before, patch), "body");
    const frozen = ["name", ...kind.immutable]
      .filter((field) => !isDeepStrictEqual(fieldOf(before, field), fieldOf(after, field)))
      .map((field) => ({ field, message: `This cannot change. Leave it out, or create a new ${noun}.` }));
    if (frozen.length > 0) throw fieldErrors("invalid_request", frozen);
    const { name, labels, ...fields } = after;
    return { ...object, metadata: { ...object.metadata, labels }, spec: kind.spec.parse(fields) };
  }

  private requireUndeleted({ metadata }: Resource): void {
    if (!metadata.deletionTimestamp) return;
    throw new SpaceError("conflict", `The ${this.options.noun} ${metadata.name} is being deleted. Create a new one.`);
  }
}
