import type { Logger } from "pino";
import { z } from "zod";
import { SpaceError, toError } from "../../../resources/errors.ts";
import { apiVersion, keyOf, ObjectMeta, type Kind, type ObjectKey, type Resource } from "../../../resources/kind.ts";
import { decode } from "../decode.ts";
import type { ListOptions } from "../store.ts";
import type { ApiServer } from "./api-server.ts";

/** `managedFields` is often larger than the rest, and a write that leaves it out leaves it alone. */
export const RawObject = z.looseObject({
  metadata: ObjectMeta.transform(({ managedFields, ...rest }): ObjectMeta => rest),
});
export type RawObject = z.infer<typeof RawObject>;

const RawList = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().optional() }),
  items: z.array(RawObject),
});

/** One kind's objects on the API server: where they are, and how to read them. */
export class Collection<Spec, Status> {
  constructor(
    readonly server: ApiServer,
    readonly kind: Kind<Spec, Status>,
    readonly logger: Logger,
  ) {}

  path(namespace?: string): string {
    const scope = namespace === undefined || this.kind.scope === "Cluster" ? "" : `/namespaces/${segment(namespace)}`;
    return `/apis/${apiVersion}${scope}/${this.kind.plural}`;
  }

  pathOf({ namespace, name }: ObjectKey): string {
    return `${this.path(namespace)}/${segment(name)}`;
  }

  async page({ namespace, labels = {}, limit, after }: ListOptions, signal?: AbortSignal) {
    const labelSelector = Object.entries(labels)
      .map(([key, value]) => `${key}=${value}`)
      .join(",");
    const query = { labelSelector: labelSelector || undefined, limit, continue: after };
    const list = RawList.parse(await this.server.call({ method: "GET", path: this.path(namespace), query, signal }));
    return { items: list.items, next: list.metadata.continue || undefined, version: list.metadata.resourceVersion };
  }

  read(reply: unknown): Resource<Spec, Status> {
    return decode(this.kind, RawObject.parse(reply));
  }

  /** An object stored under another version of the CRD may not fit the schema. It must not hide the others. */
  readOrSkip(raw: RawObject): Resource<Spec, Status> | undefined {
    try {
      return decode(this.kind, raw);
    } catch (error) {
      const about = { kind: this.kind.kind, key: keyOf(raw.metadata), problem: toError(error).message };
      this.logger.warn(about, "skipped an object that does not fit its schema");
      return undefined;
    }
  }
}

/** Escaping is not enough: the server would take `a%2Fstatus` for a subresource, and an empty name for a list. */
function segment(name: string): string {
  if (/^[a-z0-9][-a-z0-9.]*$/.test(name)) return name;
  throw new SpaceError("not_found", `Nothing can have the name ${JSON.stringify(name)}.`);
}
