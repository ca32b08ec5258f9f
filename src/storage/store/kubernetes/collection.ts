import { SpaceError, toError } from "../../../resources/errors.ts";
import { apiVersion, keyOf, type Kind, type ObjectKey, type Resource } from "../../../resources/kind.ts";
import type { Kubernetes } from "../../kubernetes/client.ts";
import { listPage, RawObject } from "../../kubernetes/objects.ts";
import { decode } from "../decode.ts";
import type { ListOptions } from "../store.ts";
import { newerFields, withFields, withoutFields } from "./newer-fields.ts";

/** One kind's objects on the API server: where they are, and how to read them. */
export class Collection<Spec, Status> {
  constructor(
    private readonly kube: Kubernetes,
    private readonly kind: Kind<Spec, Status>,
    /** The kinds in which the store has met fields that it does not know. */
    private readonly newerKinds: Set<string>,
  ) {}

  path(namespace?: string): string {
    const scope = namespace === undefined || this.kind.scope === "Cluster" ? "" : `/namespaces/${segment(namespace)}`;
    return `/apis/${apiVersion}${scope}/${this.kind.plural}`;
  }

  pathOf({ namespace, name }: ObjectKey): string {
    return `${this.path(namespace)}/${segment(name)}`;
  }

  page({ namespace, labels = {}, limit, after }: ListOptions) {
    const labelSelector = Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(",");
    const selection = { path: this.path(namespace), selectors: { labelSelector: labelSelector || undefined } };
    return listPage(this.kube, selection, { limit, after });
  }

  read(reply: unknown): Resource<Spec, Status> {
    return this.decode(RawObject.parse(reply));
  }

  /** The object with the fields put back that reading it left out, so that an update does not erase them. */
  async whole(object: Resource<Spec, Status>): Promise<object> {
    if (!this.newerKinds.has(this.kind.kind)) return object;
    // If this is a later version than the one that was read, the update is refused anyway.
    const stored = RawObject.parse(await this.kube.call({ method: "GET", path: this.pathOf(object.metadata) }));
    return { ...object, spec: withFields(object.spec, newerFields(this.kind.spec, stored.spec)) };
  }

  /** An object stored under another version of the CRD may not fit the schema. It must not hide the others. */
  readOrSkip(raw: RawObject): Resource<Spec, Status> | undefined {
    try {
      return this.decode(raw);
    } catch (error) {
      const about = { kind: this.kind.kind, key: keyOf(raw.metadata), problem: toError(error).message };
      this.kube.logger.warn(about, "skipped an object that does not fit its schema");
      return undefined;
    }
  }

  private decode(raw: RawObject): Resource<Spec, Status> {
    try {
      return decode(this.kind, raw);
    } catch (error) {
      const fields = newerFields(this.kind.spec, raw.spec);
      if (fields.length === 0) throw error;
      if (!this.newerKinds.has(this.kind.kind)) {
        const about = { kind: this.kind.kind, fields: fields.map(({ path }) => ["spec", ...path].join(".")) };
        this.kube.logger.warn(about, "ignoring fields that only a newer version knows");
      }
      this.newerKinds.add(this.kind.kind);
      return decode(this.kind, { ...raw, spec: withoutFields(raw.spec, fields) });
    }
  }
}

/** Escaping is not enough: the server would take `a%2Fstatus` for a subresource, and an empty name for a list. */
function segment(name: string): string {
  if (/^[a-z0-9][-a-z0-9.]*$/.test(name)) return name;
  throw new SpaceError("not_found", `Nothing can have the name ${JSON.stringify(name)}.`);
}
